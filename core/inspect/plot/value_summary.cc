#include "core/inspect/plot/value_summary.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/inspect/plot/figure.h"
#include "core/inspect/plot/numbers.h"

namespace posenc::plot {
namespace {

// Keeps a double's exponent and two more bits: four bins to an octave.
constexpr int kBinShift = 50;

}  // namespace

ValueSummary::ValueSummary() : histogram_(1 << (63 - kBinShift)) {}

void ValueSummary::Add(absl::Span<const double> values) {
  // Local copies can stay in registers. The members could alias the histogram.
  int64_t finite = finite_;
  double min = min_;
  double max = max_;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      if (non_finite_++ == 0) first_non_finite_ = finite;
      continue;
    }
    ++finite;
    min = std::min(min, value);
    max = std::max(max, value);
    ++histogram_[std::bit_cast<uint64_t>(std::abs(value)) >> kBinShift];
  }
  finite_ = finite;
  min_ = min;
  max_ = max;
}

double ValueSummary::largest() const { return std::max({-min_, max_, 0.0}); }

ValueRange ValueSummary::FullRange(std::optional<double> limit) const {
  if (largest() == 0) return {-limit.value_or(1), limit.value_or(1)};
  const double end =
      limit.value_or(RoundUp(std::clamp(largest(), kMinLimit, kMaxLimit)));
  return {min_ < 0 ? -end : 0, max_ > 0 ? end : 0};
}

ValueRange ValueSummary::ColorRange(std::optional<double> limit) const {
  if (limit.has_value() || largest() == 0) return FullRange(limit);
  // Zeros do not count, so that a sparse table is not all outliers.
  const int64_t outliers = (finite_ - histogram_[0]) / 100;
  uint64_t bin = histogram_.size() - 1;
  for (int64_t above = 0; bin > 0; --bin) {
    above += histogram_[bin];
    if (above > outliers) break;
  }
  const auto usual = std::bit_cast<double>((bin + 1) << kBinShift);
  if (usual >= largest() / 2) return FullRange(std::nullopt);
  return FullRange(RoundUp(std::clamp(usual, kMinLimit, kMaxLimit)));
}

std::string ValueSummary::DescribeValues(const ValueRange& range) const {
  if (finite_ == 0) return "";
  if (min_ == max_) {
    return absl::StrCat("Every ", non_finite_ > 0 ? "finite " : "", "value is ",
                        FormatValue(min_), ". ");
  }
  const double end = std::max(-range.low, range.high);
  return absl::StrCat(
      "Values run from ", FormatValue(min_), " to ", FormatValue(max_),
      largest() > end * (1 + 1e-6)
          ? absl::StrCat("; those past a magnitude of ", FormatValue(end),
                         " are drawn as the end of the scale")
          : "",
      ". ");
}

std::string ValueSummary::DescribeNonFinite(const Axis& rows,
                                            const Axis& columns) const {
  if (non_finite_ == 0) return "";
  return absl::StrCat(
      "Black marks NaN or infinity: ", FormatCount(non_finite_, "value"),
      non_finite_ == 1 ? ", at " : ", the first at ",
      rows.NameOf(first_non_finite_ / columns.count), ", ",
      columns.NameOf(first_non_finite_ % columns.count), ". ");
}

}  // namespace posenc::plot
