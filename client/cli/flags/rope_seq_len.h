// Some RoPE scalings depend on the length of the sequence. Their messages have
// a `seq_len` field, which these functions find by name, so that the command
// line needs no list of scalings.

#ifndef POSENC_CLIENT_CLI_FLAGS_ROPE_SEQ_LEN_H_
#define POSENC_CLIENT_CLI_FLAGS_ROPE_SEQ_LEN_H_

#include <cstdint>

#include "posenc/v1/spec.pb.h"

namespace posenc::cli {

// Whether the spec's scaling has that field. The other functions require it.
bool TakesSeqLen(const v1::RotarySpec& rope);

bool HasSeqLen(const v1::RotarySpec& rope);
void SetSeqLen(v1::RotarySpec& rope, int64_t seq_len);
void ClearSeqLen(v1::RotarySpec& rope);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_ROPE_SEQ_LEN_H_
