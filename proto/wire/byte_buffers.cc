#include "wire/byte_buffers.h"

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "grpcpp/support/slice.h"

namespace posenc {
namespace {

// Releasing a received slice returns its memory to gRPC's quota, which may
// schedule work. gRPC sets a thread up for that in ~ByteBuffer, but not in
// ~Slice, which then crashes on any thread of ours. So `buffer` holds the last
// reference to each slice: it is declared first, and destroyed last.
struct ReceivedMessage {
  grpc::ByteBuffer buffer;
  // A short slice holds its bytes within itself, so these must not move.
  std::vector<grpc::Slice> slices;
};

}  // namespace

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
  auto received = std::make_shared<ReceivedMessage>();
  received->buffer.Swap(&message);
  if (!received->buffer.Dump(&received->slices).ok()) return {};
  std::vector<ByteSpan> pieces;
  pieces.reserve(received->slices.size());
  for (const grpc::Slice& slice : received->slices) {
    pieces.emplace_back(reinterpret_cast<const std::byte*>(slice.begin()),
                        slice.size());
  }
  return {std::move(received), std::move(pieces)};
}

}  // namespace posenc
