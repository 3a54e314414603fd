// Checks of the fields that several scalings have. Each error begins with the
// name of the field.

#ifndef POSENC_CORE_ENCODINGS_ROPE_SCALINGS_CHECKS_H_
#define POSENC_CORE_ENCODINGS_ROPE_SCALINGS_CHECKS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace posenc {

// From 1e-9 to 1e9.
absl::Status CheckFactor(absl::string_view field, double value);

// From 1 to 2^53.
absl::Status CheckLength(absl::string_view field, int64_t value);

// The field `seq_len`, which is required.
absl::Status CheckSeqLen(bool is_set, int64_t seq_len);

// A list with one value for each pair, each of which must pass `check`.
absl::Status CheckPerPair(absl::string_view field,
                          absl::Span<const double> values, size_t pairs,
                          absl::Status (*check)(absl::string_view, double));

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_ROPE_SCALINGS_CHECKS_H_
