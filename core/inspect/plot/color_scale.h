#ifndef POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_
#define POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/inspect/plot/indexed_png.h"

namespace posenc::plot {

// The colours of every figure: dark blue through near-white to dark red, and
// black for what is not finite. Lightness alone gives the magnitude, and blue
// against orange the sign, so both survive the common kinds of colour
// blindness.
const Palette& FigurePalette();

// Maps values to indices of FigurePalette(). Those past an end get its colour.
class ColorScale {
 public:
  struct Tick {
    double share;  // From 0 at the bottom of the bar to 1 at its top.
    std::string label;
  };

  // Zero is near-white. Each end is zero, or as far from it as the other.
  static ColorScale Linear(double low, double high) {
    return {low, high, false};
  }

  // For magnitudes: near-white up to `low`, which is positive, and then warm.
  static ColorScale Logarithmic(double low, double high) {
    return {low, high, true};
  }

  uint8_t IndexOf(double value) const;

  // The colour at this share of the bar.
  uint8_t IndexAtShare(double share) const;

  // Round values, at least `least_share` apart.
  std::vector<Tick> Ticks(double least_share) const;

 private:
  ColorScale(double low, double high, bool logarithmic)
      : low_(low), high_(high), logarithmic_(logarithmic) {}

  double ShareOf(double value) const;

  double low_;
  double high_;
  bool logarithmic_;
};

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_
