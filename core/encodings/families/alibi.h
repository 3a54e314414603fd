// ALiBi (attention with linear biases).
// families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::AlibiSpec& spec);
absl::StatusOr<Signature> Normalize(v1::AlibiSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::AlibiSpec& spec);
std::string Summarize(const v1::AlibiSpec& spec);

// The slope of each head of the slice, in double arithmetic. This is far
// cheaper than Plan(), and close enough for diagnosis to search with.
std::vector<double> ApproximateSlopes(const v1::AlibiSpec& spec);

// For diagnosis: the slices of the same size that a tensor-parallel rank is
// likely to compute by mistake.
std::vector<v1::AlibiSpec> LikelyHeadSlices(const v1::AlibiSpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_H_
