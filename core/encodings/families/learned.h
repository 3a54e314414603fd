// Learned tables from the store. families.h explains the functions, which here
// also take the stored version that the spec names.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_LEARNED_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_LEARNED_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "core/store/stored_version.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::LearnedSpec& spec);
absl::StatusOr<Signature> Normalize(v1::LearnedSpec& spec,
                                    const StoredVersion& version);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(
    const v1::LearnedSpec& spec, std::shared_ptr<const StoredVersion> version);
std::string Summarize(const v1::LearnedSpec& spec,
                      const StoredVersion& version);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_LEARNED_H_
