#include "core/inspect/plot/numbers.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace posenc::plot {
namespace {

// Allows for rounding error in a quotient that should be an integer.
constexpr double kTolerance = 1e-9;

double PowerOfTenBelow(double magnitude) {
  return std::pow(10.0, std::floor(std::log10(magnitude)));
}

}  // namespace

std::string FormatInteger(int64_t number) {
  std::string text = absl::StrCat(number);
  const int sign = number < 0 ? 1 : 0;
  for (int at = static_cast<int>(text.size()) - 3; at > sign; at -= 3) {
    text.insert(text.begin() + at, ',');
  }
  return text;
}

std::string FormatCount(int64_t count, absl::string_view noun) {
  return absl::StrCat(FormatInteger(count), " ", noun, count == 1 ? "" : "s");
}

std::string FormatValue(double value) {
  if (value == 0) return "0";
  if (std::abs(value) >= 999.5 && std::abs(value) < 1e7) {
    const double unit = PowerOfTenBelow(std::abs(value)) / 100;
    return FormatInteger(std::llround(std::round(value / unit) * unit));
  }
  return absl::StrReplaceAll(absl::StrFormat("%.3g", value),
                             {{"e-0", "e-"}, {"e+0", "e"}, {"e+", "e"}});
}

double RoundUp(double magnitude) {
  const double unit = PowerOfTenBelow(magnitude) / 10;
  return std::ceil(magnitude / unit - kTolerance) * unit;
}

double NiceStep(double magnitude) {
  const double decade = PowerOfTenBelow(magnitude);
  for (const double digit : {1, 2, 5}) {
    if (digit + kTolerance >= magnitude / decade) return digit * decade;
  }
  return 10 * decade;
}

std::vector<double> NiceTicks(double low, double high, double min_step) {
  const double step = NiceStep(min_step);
  const auto first = static_cast<int64_t>(std::ceil(low / step - kTolerance));
  const auto last = static_cast<int64_t>(std::floor(high / step + kTolerance));
  std::vector<double> ticks;
  for (int64_t i = first; i <= last; ++i) ticks.push_back(i * step);
  return ticks;
}

}  // namespace posenc::plot
