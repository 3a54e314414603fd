// The rotary family. encoding.h explains the three functions.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

absl::StatusOr<Signature> Normalize(v1::RotarySpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::RotarySpec& spec);
std::string Summarize(const v1::RotarySpec& spec);

// Gives all lengths that make the same table one `seq_len`, so that they share
// a fingerprint and the cache.
void MergeEquivalentLengths(v1::RotarySpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_ROTARY_H_
