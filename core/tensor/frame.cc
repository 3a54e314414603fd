#include "core/tensor/frame.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace posenc {
namespace {

namespace io = ::google::protobuf::io;

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2 };

constexpr uint32_t TagOf(int field_number, WireType type) {
  return field_number << 3 | type;
}

constexpr uint32_t kDataTag =
    TagOf(v1::Chunk::kDataFieldNumber, kLengthDelimited);

// What comes before the `size` bytes of a chunk's data.
std::string ChunkHead(int field_number, const v1::Chunk& without_data,
                      uint64_t size) {
  using Output = io::CodedOutputStream;
  std::string head;
  {
    io::StringOutputStream stream(&head);
    Output out(&stream);
    out.WriteTag(TagOf(field_number, kLengthDelimited));
    out.WriteVarint64(without_data.ByteSizeLong() +
                      Output::VarintSize32(kDataTag) +
                      Output::VarintSize64(size) + size);
    without_data.SerializeWithCachedSizes(&out);
    out.WriteTag(kDataTag);
    out.WriteVarint64(size);
  }
  return head;
}

// Reads what ChunkHead() writes. Returns the size of the data, or nothing if
// `in` has other fields.
std::optional<uint64_t> ReadChunkHead(int field_number,
                                      io::CodedInputStream& in,
                                      v1::Chunk& without_data) {
  uint64_t value = 0;
  if (!in.ExpectTag(TagOf(field_number, kLengthDelimited)) ||
      !in.ReadVarint64(&value)) {
    return std::nullopt;
  }
  if (in.ExpectTag(TagOf(v1::Chunk::kFirstRowFieldNumber, kVarint))) {
    if (!in.ReadVarint64(&value)) return std::nullopt;
    without_data.set_first_row(value);
  }
  if (in.ExpectTag(TagOf(v1::Chunk::kChecksumFieldNumber, kFixed64))) {
    if (!in.ReadLittleEndian64(&value)) return std::nullopt;
    without_data.set_checksum(value);
  }
  if (!in.ExpectTag(kDataTag) || !in.ReadVarint64(&value)) return std::nullopt;
  return value;
}

}  // namespace

Frame MessageFrame(const google::protobuf::Message& message) {
  return {.head = message.SerializeAsString()};
}

Frame ChunkFrame(int field_number, int64_t first_row, CheckedBytes rows) {
  v1::Chunk chunk;
  chunk.set_first_row(first_row);
  chunk.set_checksum(rows.checksum);
  return {.head = ChunkHead(field_number, chunk, rows.bytes.size()),
          .payload = std::move(rows.bytes)};
}

ScatteredBytes ShareFrame(Frame frame, std::shared_ptr<const void> owner) {
  // The frame is destroyed first, since its payload may need the owner.
  const auto kept =
      std::make_shared<std::pair<std::shared_ptr<const void>, Frame>>(
          std::move(owner), std::move(frame));
  const auto& [head, payload, tail] = kept->second;
  std::vector<ByteSpan> pieces;
  for (const ByteSpan piece : {AsBytes(head), payload.span(), AsBytes(tail)}) {
    if (!piece.empty()) pieces.push_back(piece);
  }
  return {kept, std::move(pieces)};
}

bool ParseMessage(const ScatteredBytes& bytes,
                  google::protobuf::Message& message) {
  std::deque<io::ArrayInputStream> pieces;
  std::vector<io::ZeroCopyInputStream*> order;
  for (const ByteSpan piece : bytes.pieces()) {
    order.push_back(&pieces.emplace_back(piece.data(), piece.size()));
  }
  io::ConcatenatingInputStream whole(order.data(), order.size());
  return message.ParseFromZeroCopyStream(&whole);
}

std::optional<LeadingChunk> LeadingChunk::Find(int field_number,
                                               const ScatteredBytes& message) {
  constexpr int64_t kLongestHead = 48;
  std::string start(std::min(message.size(), kLongestHead), '\0');
  message.CopyTo(0, AsMutableBytes(start));

  io::CodedInputStream in(reinterpret_cast<const uint8_t*>(start.data()),
                          start.size());
  LeadingChunk chunk;
  const std::optional<uint64_t> size =
      ReadChunkHead(field_number, in, chunk.without_data);
  if (!size) return std::nullopt;

  // Writing the head again checks that the chunk ends with its data, and leaves
  // every unusual encoding to protobuf's own parser.
  const std::string head = ChunkHead(field_number, chunk.without_data, *size);
  if (!start.starts_with(head) || *size > message.size() - head.size()) {
    return std::nullopt;
  }
  const int64_t end = head.size() + *size;
  chunk.data = message.Slice(head.size(), *size);
  chunk.other_fields = message.Slice(end, message.size() - end);
  return chunk;
}

}  // namespace posenc
