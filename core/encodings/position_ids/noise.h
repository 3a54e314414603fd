// The counter-based generator of PositionNoise. docs/guide/position-ids.md
// defines it, and its values may never change.

#ifndef POSENC_CORE_ENCODINGS_POSITION_IDS_NOISE_H_
#define POSENC_CORE_ENCODINGS_POSITION_IDS_NOISE_H_

#include <cstdint>

#include "posenc/v1/position_ids.pb.h"

namespace posenc {

// From 0 to noise.max_offset().
int64_t RandomOffset(const v1::PositionNoise& noise, int64_t sequence);

// From -noise.jitter() to noise.jitter(), for a sequence's real token number
// `token`.
double RandomJitter(const v1::PositionNoise& noise, int64_t sequence,
                    int64_t token);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITION_IDS_NOISE_H_
