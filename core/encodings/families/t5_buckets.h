// T5's buckets of relative distance.
// families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_T5_BUCKETS_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_T5_BUCKETS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::T5BucketsSpec& spec);
absl::StatusOr<Signature> Normalize(v1::T5BucketsSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::T5BucketsSpec& spec);
std::string Summarize(const v1::T5BucketsSpec& spec);

// For diagnosis: the T5 specs that models use, the most common first.
std::vector<v1::EncodingSpec> UsualBucketSpecs();

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_T5_BUCKETS_H_
