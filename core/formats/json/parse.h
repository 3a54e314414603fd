// Reads JSON files that people and Python wrote.

#ifndef POSENC_CORE_FORMATS_JSON_PARSE_H_
#define POSENC_CORE_FORMATS_JSON_PARSE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "nlohmann/json.hpp"

namespace posenc {

inline constexpr int64_t kMaxJsonBytes = 2 * kMiB;
inline constexpr int kMaxJsonDepth = 64;

// Parses `bytes` in any encoding that DecodeText() knows. Beyond standard
// JSON it takes NaN, Infinity and -Infinity, which Python writes. A syntax
// error names its line and column.
absl::StatusOr<nlohmann::json> ParseJson(absl::string_view bytes,
                                         int64_t max_bytes = kMaxJsonBytes);

// Whether `value` stands for a key that its object gives several times, with
// different values. That is an error only to someone who needs the key.
bool IsConflictingDuplicate(const nlohmann::json& value);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_JSON_PARSE_H_
