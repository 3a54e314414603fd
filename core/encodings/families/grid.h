// The grid family. encoding.h explains the three functions.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

absl::StatusOr<Signature> Normalize(v1::GridSpec& spec);
absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::GridSpec& spec);
std::string Summarize(const v1::GridSpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_GRID_H_
