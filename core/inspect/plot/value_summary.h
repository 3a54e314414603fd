#ifndef POSENC_CORE_INSPECT_PLOT_VALUE_SUMMARY_H_
#define POSENC_CORE_INSPECT_PLOT_VALUE_SUMMARY_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/inspect/plot/axis.h"

namespace posenc::plot {

// The range of a colour scale or a y axis: [-x, x], [0, x] or [-x, 0].
struct ValueRange {
  double low;
  double high;
};

// Statistics of a table's values before downsampling, for the scale and the
// caption. A scale based on the downsampled values would magnify the small
// residue of a frequency that was filtered out.
class ValueSummary {
 public:
  ValueSummary();

  void Add(absl::Span<const double> values);

  // Up to `limit`, or without one, to a round number that covers every value.
  ValueRange FullRange(std::optional<double> limit) const;

  // The same, but up to 1% of outliers may fall outside, so that the other
  // values stay visible.
  ValueRange ColorRange(std::optional<double> limit) const;

  // Each is a sentence with a space after it, or empty. This one gives the
  // minimum and the maximum, and says if they are outside `range`.
  std::string DescribeValues(const ValueRange& range) const;

  // The values must have come in row-major order.
  std::string DescribeNonFinite(const Axis& rows, const Axis& columns) const;

 private:
  double largest() const;

  int64_t finite_ = 0;
  int64_t non_finite_ = 0;
  int64_t first_non_finite_ = 0;
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
  std::vector<int64_t> histogram_;  // By the leading bits of the magnitude.
};

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_VALUE_SUMMARY_H_
