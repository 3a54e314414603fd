#include "wire/byte_buffers.h"

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "grpcpp/support/slice.h"

namespace posenc {

grpc::ByteBuffer ToByteBuffer(Frame frame) {
  std::array<grpc::Slice, 3> slices = {grpc::Slice(frame.head)};
  size_t count = 1;
  if (frame.payload.size() > 0) {
    auto* payload = new SharedBytes(std::move(frame.payload));
    slices[count++] = grpc::Slice(
        const_cast<std::byte*>(payload->data()), payload->size(),
        [](void* owner) { delete static_cast<SharedBytes*>(owner); }, payload);
  }
  if (!frame.tail.empty()) slices[count++] = grpc::Slice(frame.tail);
  return {slices.data(), count};
}

ScatteredBytes TakeBytes(grpc::ByteBuffer& message) {
  // A short slice holds its bytes within itself, so the slices must not move.
  auto slices = std::make_shared<std::vector<grpc::Slice>>();
  if (!message.Dump(slices.get()).ok()) slices->clear();
  message.Clear();
  std::vector<ByteSpan> pieces;
  pieces.reserve(slices->size());
  for (const grpc::Slice& slice : *slices) {
    pieces.emplace_back(reinterpret_cast<const std::byte*>(slice.begin()),
                        slice.size());
  }
  return {std::move(slices), std::move(pieces)};
}

}  // namespace posenc
