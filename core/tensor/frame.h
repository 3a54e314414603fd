// Serialised messages. This is the one file that writes and reads protobuf's
// wire format by hand, so that a chunk's data can travel without being copied.

#ifndef POSENC_CORE_TENSOR_FRAME_H_
#define POSENC_CORE_TENSOR_FRAME_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/tensor/chunk.h"
#include "core/tensor/scattered_bytes.h"
#include "core/tensor/shared_bytes.h"
#include "google/protobuf/message.h"

namespace posenc {

// One serialised message: `head`, `payload` and `tail` in turn.
struct Frame {
  std::string head;
  SharedBytes payload;
  std::string tail;
};

Frame MessageFrame(const google::protobuf::Message& message);

// A message whose only field, of the given number, is a Chunk of `rows`.
Frame ChunkFrame(int field_number, int64_t first_row, CheckedBytes rows);

// The same bytes, without a copy. They also keep `owner` alive.
ScatteredBytes ShareFrame(Frame frame,
                          std::shared_ptr<const void> owner = nullptr);

// Protobuf's own parser. Returns whether `bytes` are valid.
bool ParseMessage(const ScatteredBytes& bytes,
                  google::protobuf::Message& message);

// A message, cut around the data of the Chunk that it begins with.
struct LeadingChunk {
  // Finds only a chunk that is written as protobuf itself would write it.
  static std::optional<LeadingChunk> Find(int field_number,
                                          const ScatteredBytes& message);

  v1::Chunk without_data;
  ScatteredBytes data;
  ScatteredBytes other_fields;
};

// Parses a message that has the fields `header` and `chunk` just as protobuf
// does, except that the chunk's data is returned, and not stored in `message`.
// The data of a usual message is not copied. Gives nothing if `bytes` are not
// valid.
template <typename Message>
std::optional<ScatteredBytes> ParseAroundData(const ScatteredBytes& bytes,
                                              Message& message) {
  std::optional<LeadingChunk> chunk =
      LeadingChunk::Find(Message::kChunkFieldNumber, bytes);
  // A later chunk would be merged into this one, and a header may replace it.
  if (chunk.has_value() && ParseMessage(chunk->other_fields, message) &&
      !message.has_chunk() && !message.has_header()) {
    *message.mutable_chunk() = std::move(chunk->without_data);
    return std::move(chunk->data);
  }
  if (!ParseMessage(bytes, message)) return std::nullopt;
  std::string data;
  if (message.has_chunk()) data.swap(*message.mutable_chunk()->mutable_data());
  return ScatteredBytes::Of(std::move(data));
}

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_FRAME_H_
