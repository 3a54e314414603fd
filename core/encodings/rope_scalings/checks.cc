#include "core/encodings/rope_scalings/checks.h"

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/encodings/field_checks.h"

namespace posenc {

absl::Status CheckFactor(absl::string_view field, double value) {
  return CheckReal(field, value, 1e-9, 1e9);
}

absl::Status CheckLength(absl::string_view field, int64_t value) {
  return CheckInteger(field, value, 1, kMaxPosition);
}

absl::Status CheckPerPair(absl::string_view field,
                          absl::Span<const double> values, size_t pairs,
                          absl::Status (*check)(absl::string_view, double)) {
  if (values.size() != pairs) {
    return InvalidArgument(field, " has ", values.size(),
                           " entries; give one for each of the ", pairs,
                           " pairs");
  }
  for (size_t i = 0; i < pairs; ++i) {
    if (check(field, values[i]).ok()) continue;
    return check(absl::StrCat(field, "[", i, "]"), values[i]);
  }
  return absl::OkStatus();
}

absl::Status CheckSeqLen(bool is_set, int64_t seq_len) {
  if (is_set) return CheckLength("seq_len", seq_len);
  return InvalidArgument(
      "seq_len is not set, and every row depends on it; set it to the largest "
      "position + 1");
}

}  // namespace posenc
