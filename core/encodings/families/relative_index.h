// Indices into a learned table of relative positions: Shaw's, DeBERTa's and
// Swin's. families.h explains the functions that every family has.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_RELATIVE_INDEX_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_RELATIVE_INDEX_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

void SetDefaults(v1::RelativeIndexSpec& spec);
absl::StatusOr<Signature> Normalize(v1::RelativeIndexSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(
    const v1::RelativeIndexSpec& spec);
std::string Summarize(const v1::RelativeIndexSpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_RELATIVE_INDEX_H_
