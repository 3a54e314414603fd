#include "core/encodings/field_checks.h"

#include <cmath>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/numerics/waves/waves.h"

namespace posenc {

absl::Status CheckInteger(absl::string_view field, int64_t value, int64_t low,
                          int64_t high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return InvalidArgument(field, " is ", value, "; use a value from ", low,
                         " to ", high);
}

absl::Status CheckReal(absl::string_view field, double value, double low,
                       double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return InvalidArgument(field, " is ", FormatReal(value),
                         "; use a value from ", FormatReal(low), " to ",
                         FormatReal(high));
}

absl::Status CheckFinite(absl::string_view field, double value) {
  if (std::isfinite(value)) return absl::OkStatus();
  return InvalidArgument(field, " is ", FormatReal(value),
                         "; use a finite number");
}

absl::Status CheckPositive(absl::string_view field, double value) {
  if (value > 0 && std::isfinite(value)) return absl::OkStatus();
  return InvalidArgument(field, " is ", FormatReal(value),
                         "; use a positive, finite number");
}

absl::Status CheckWidth(absl::string_view field, int64_t value) {
  if (value >= 1 && value <= kMaxWidth) return absl::OkStatus();
  return InvalidArgument(field, " is ", value,
                         "; use a width from 1 to the limit of ", kMaxWidth);
}

absl::Status CheckPairedWidth(absl::string_view field, int64_t value) {
  POSENC_RETURN_IF_ERROR(CheckWidth(field, value));
  if (value % 2 == 0) return absl::OkStatus();
  return InvalidArgument(field, " is ", value,
                         "; channels come in pairs, so use an even width");
}

absl::Status CheckOffset(absl::string_view field, double value) {
  // Its products with a slow frequency would underflow, which is slow.
  constexpr double kMinOffset = 1e-50;
  if (value != 0 && std::abs(value) < kMinOffset) {
    return InvalidArgument(field, " is ", FormatReal(value),
                           "; use 0, or a magnitude of at least ",
                           FormatReal(kMinOffset));
  }
  return CheckReal(field, value, -kMaxPosition, kMaxPosition);
}

absl::Status CheckAmplitude(absl::string_view field, double value) {
  const double size = std::abs(value);
  if (size == 0 || (size >= kMinAmplitude && size <= kMaxAmplitude)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      field, " is ", FormatReal(value), "; use 0, or a magnitude from ",
      FormatReal(kMinAmplitude), " to ", FormatReal(kMaxAmplitude));
}

}  // namespace posenc
