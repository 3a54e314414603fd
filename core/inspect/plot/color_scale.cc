#include "core/inspect/plot/color_scale.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/inspect/plot/numbers.h"

namespace posenc::plot {
namespace {

// Index kLevelsPerSign is zero, and each sign has that many more colours.
constexpr int kLevelsPerSign = 127;
constexpr uint8_t kNonFiniteIndex = 255;

uint8_t SrgbByte(double linear) {
  const double light = std::clamp(linear, 0.0, 1.0);
  return std::lround(255 * (light <= 0.0031308
                                ? 12.92 * light
                                : 1.055 * std::pow(light, 1 / 2.4) - 0.055));
}

// The matrices are those that define Bjorn Ottosson's Oklab, a space in which
// equal steps look equal.
Rgb FromOklch(double lightness, double chroma, double hue_degrees) {
  const double a = chroma * std::cos(hue_degrees * std::numbers::pi / 180);
  const double b = chroma * std::sin(hue_degrees * std::numbers::pi / 180);
  const double l = std::pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  const double m = std::pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  const double s = std::pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
  return {SrgbByte(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s),
          SrgbByte(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s),
          SrgbByte(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s)};
}

// The colour of a value from -1 to 1. Both signs darken at one steady rate, and
// stop well short of black. The chroma rises as fast as the sRGB gamut allows.
Rgb ColorOf(double value) {
  const double size = std::abs(value);
  return FromOklch(0.975 - 0.545 * size, 0.15 * std::sin(1.8 * size),
                   value < 0 ? 215 + 50 * size : 90 - 60 * size);
}

}  // namespace

const Palette& FigurePalette() {
  static const Palette palette = [] {
    Palette colors = {};
    for (int level = -kLevelsPerSign; level <= kLevelsPerSign; ++level) {
      colors[kLevelsPerSign + level] = ColorOf(1.0 * level / kLevelsPerSign);
    }
    return colors;
  }();
  return palette;
}

double ColorScale::FractionOf(double value) const {
  const double shown = std::clamp(value, low_, high_);
  if (!logarithmic_) return (shown - low_) / (high_ - low_);
  return (std::log(shown) - std::log(low_)) /
         (std::log(high_) - std::log(low_));
}

uint8_t ColorScale::IndexOf(double value) const {
  return std::isfinite(value) ? IndexAtFraction(FractionOf(value))
                              : kNonFiniteIndex;
}

uint8_t ColorScale::IndexAtFraction(double fraction) const {
  const int bottom = low_ < 0 ? 0 : kLevelsPerSign;
  const int top = high_ > 0 ? 2 * kLevelsPerSign : kLevelsPerSign;
  return std::lround(bottom + fraction * (top - bottom));
}

std::vector<ColorScale::Tick> ColorScale::Ticks(double min_gap) const {
  std::vector<double> values;
  if (logarithmic_) {
    const double low = std::log10(low_);
    const double high = std::log10(high_);
    for (const double power :
         NiceTicks(low, high, std::max(1.0, min_gap * (high - low)))) {
      values.push_back(std::pow(10.0, power));
    }
  } else {
    values = NiceTicks(low_, high_, min_gap * (high_ - low_));
  }
  std::vector<Tick> ticks;
  ticks.reserve(values.size());
  for (const double value : values) {
    ticks.push_back({FractionOf(value), FormatValue(value)});
  }
  return ticks;
}

}  // namespace posenc::plot
