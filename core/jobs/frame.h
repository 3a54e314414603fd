// Serialised responses. This is the one file that writes protobuf's wire format
// by hand, so that a chunk's bytes can go out without being copied.

#ifndef POSENC_CORE_JOBS_FRAME_H_
#define POSENC_CORE_JOBS_FRAME_H_

#include <cstdint>
#include <string>

#include "core/tensor/chunk.h"
#include "core/tensor/shared_bytes.h"
#include "google/protobuf/message.h"

namespace posenc {

// One serialised message: `head` followed by `payload`.
struct Frame {
  std::string head;
  SharedBytes payload;
};

Frame MessageFrame(const google::protobuf::Message& message);

// A message whose only field, of the given number, is a Chunk of `rows`.
Frame ChunkFrame(int field_number, int64_t first_row, CheckedBytes rows);

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_FRAME_H_
