#include "core/jobs/frame.h"

#include <array>
#include <utility>

#include "google/protobuf/io/coded_stream.h"

namespace posenc {
namespace {

// What comes before the `size` bytes of a length-delimited field.
std::string FieldPrefix(int field_number, uint64_t size) {
  using ::google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> prefix;
  uint8_t* end = CodedOutputStream::WriteVarint32ToArray(
      field_number << 3 | kLengthDelimited, prefix.data());
  end = CodedOutputStream::WriteVarint64ToArray(size, end);
  return {prefix.data(), end};
}

}  // namespace

Frame MessageFrame(const google::protobuf::Message& message) {
  return {.head = message.SerializeAsString()};
}

Frame ChunkFrame(int field_number, int64_t first_row, CheckedBytes rows) {
  v1::Chunk chunk;
  chunk.set_first_row(first_row);
  chunk.set_checksum(rows.checksum);
  const std::string before_data =
      chunk.SerializeAsString() +
      FieldPrefix(v1::Chunk::kDataFieldNumber, rows.bytes.size());
  return {.head = FieldPrefix(field_number,
                              before_data.size() + rows.bytes.size()) +
                  before_data,
          .payload = std::move(rows.bytes)};
}

}  // namespace posenc
