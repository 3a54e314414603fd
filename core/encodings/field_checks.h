// Checks of single spec fields. Each error begins with `field`.

#ifndef POSENC_CORE_ENCODINGS_FIELD_CHECKS_H_
#define POSENC_CORE_ENCODINGS_FIELD_CHECKS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace posenc {

// From `low` to `high`, both included.
absl::Status CheckInteger(absl::string_view field, int64_t value, int64_t low,
                          int64_t high);
absl::Status CheckReal(absl::string_view field, double value, double low,
                       double high);

absl::Status CheckFinite(absl::string_view field, double value);
absl::Status CheckPositive(absl::string_view field, double value);

// From 1 to kMaxWidth.
absl::Status CheckWidth(absl::string_view field, int64_t value);

// A width that is also even.
absl::Status CheckPairedWidth(absl::string_view field, int64_t value);

// Zero, or from 1e-50 to 2^53 in magnitude.
absl::Status CheckOffset(absl::string_view field, double value);

// Zero, or from kMinAmplitude to kMaxAmplitude in magnitude.
absl::Status CheckAmplitude(absl::string_view field, double value);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FIELD_CHECKS_H_
