#include "core/inspect/plot/numbers.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace posenc::plot {
namespace {

// Forgives the rounding of a quotient that should be whole.
constexpr double kSlack = 1e-9;

double DecadeOf(double magnitude) {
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
    const double unit = DecadeOf(std::abs(value)) / 100;
    return FormatInteger(std::llround(std::round(value / unit) * unit));
  }
  return absl::StrReplaceAll(absl::StrFormat("%.3g", value),
                             {{"e-0", "e-"}, {"e+0", "e"}, {"e+", "e"}});
}

double RoundUp(double magnitude) {
  const double unit = DecadeOf(magnitude) / 10;
  return std::ceil(magnitude / unit - kSlack) * unit;
}

double RoundStep(double magnitude) {
  const double decade = DecadeOf(magnitude);
  for (const double digit : {1, 2, 5}) {
    if (digit + kSlack >= magnitude / decade) return digit * decade;
  }
  return 10 * decade;
}

std::vector<double> RoundTicks(double low, double high, double least_step) {
  const double step = RoundStep(least_step);
  const auto first = static_cast<int64_t>(std::ceil(low / step - kSlack));
  const auto last = static_cast<int64_t>(std::floor(high / step + kSlack));
  std::vector<double> ticks;
  for (int64_t i = first; i <= last; ++i) ticks.push_back(i * step);
  return ticks;
}

}  // namespace posenc::plot
