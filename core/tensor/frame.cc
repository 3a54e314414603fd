#include "core/tensor/frame.h"

#include <algorithm>
#include <array>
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

// What comes before the `size` bytes of a length-delimited field.
std::string FieldPrefix(int field_number, uint64_t size) {
  std::array<uint8_t, 16> prefix;
  uint8_t* end = io::CodedOutputStream::WriteVarint32ToArray(
      TagOf(field_number, kLengthDelimited), prefix.data());
  end = io::CodedOutputStream::WriteVarint64ToArray(size, end);
  return {prefix.data(), end};
}

// What comes before the `size` bytes of a chunk's data.
std::string ChunkHead(int field_number, const v1::Chunk& without_data,
                      uint64_t size) {
  const std::string fields = without_data.SerializeAsString() +
                             FieldPrefix(v1::Chunk::kDataFieldNumber, size);
  return FieldPrefix(field_number, fields.size() + size) + fields;
}

// Reads `bytes` as if ChunkHead() had written them, and returns the size.
uint64_t GuessChunkHead(const std::string& bytes, v1::Chunk& without_data) {
  io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                          bytes.size());
  const auto varint = [&in] {
    uint64_t value = 0;
    return in.ReadVarint64(&value) ? value : 0;
  };
  varint();  // The chunk's tag,
  varint();  // and its length.
  if (in.ExpectTag(TagOf(v1::Chunk::kFirstRowFieldNumber, kVarint))) {
    without_data.set_first_row(varint());
  }
  if (uint64_t checksum = 0;
      in.ExpectTag(TagOf(v1::Chunk::kChecksumFieldNumber, kFixed64)) &&
      in.ReadLittleEndian64(&checksum)) {
    without_data.set_checksum(checksum);
  }
  varint();  // The data's tag.
  return varint();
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

  // The guess is right if writing it gives the same bytes.
  LeadingChunk chunk;
  const uint64_t size = GuessChunkHead(start, chunk.without_data);
  const std::string head = ChunkHead(field_number, chunk.without_data, size);
  if (!start.starts_with(head) || size > message.size() - head.size()) {
    return std::nullopt;
  }
  const int64_t end = head.size() + size;
  chunk.data = message.Slice(head.size(), size);
  chunk.other_fields = message.Slice(end, message.size() - end);
  return chunk;
}

}  // namespace posenc
