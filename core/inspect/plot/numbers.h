// Formats numbers for figures, and chooses "nice" (round) ones for ticks.

#ifndef POSENC_CORE_INSPECT_PLOT_NUMBERS_H_
#define POSENC_CORE_INSPECT_PLOT_NUMBERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace posenc::plot {

// "131,072".
std::string FormatInteger(int64_t number);

// "1 channel", "1,024 channels".
std::string FormatCount(int64_t count, absl::string_view noun);

// To three digits: "0.841", "12,300", "6e-8".
std::string FormatValue(double value);

// The smallest number of two significant digits that is at least `magnitude`,
// which is from 1e-300 to 1e300.
double RoundUp(double magnitude);

// The smallest of 1, 2 and 5 times a power of ten that is at least `magnitude`.
double NiceStep(double magnitude);

// The multiples of NiceStep(min_step) from `low` to `high`.
std::vector<double> NiceTicks(double low, double high, double min_step);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_NUMBERS_H_
