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

// Where a scale ends. Each end is zero, or as far from it as the other.
struct ValueRange {
  double low;
  double high;
};

// What a figure says of values that have streamed past, before any reduction.
// A scale that followed the reduced values would magnify what little is left of
// a wave that faded.
class ValueSummary {
 public:
  ValueSummary();

  void Add(absl::Span<const double> values);

  // Up to `limit`, or without one, to a round number that covers every value.
  ValueRange FullRange(std::optional<double> limit) const;

  // The same, but a few outliers are left outside, so that the rest show.
  ValueRange ColorRange(std::optional<double> limit) const;

  // Each is a sentence with a space after it, or empty. This one says how far
  // the values run, and whether past `range`.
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
