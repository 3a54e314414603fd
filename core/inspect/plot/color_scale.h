#ifndef POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_
#define POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/inspect/plot/indexed_png.h"

namespace posenc::plot {

// The colours of every figure: dark blue through near-white to dark red, and
// black for what is not finite. Lightness shows the magnitude, and blue or
// orange shows the sign, so readers with the common kinds of colour blindness
// can see both.
const Palette& FigurePalette();

// Maps values to indices of FigurePalette(). Values outside the range are
// clamped.
class ColorScale {
 public:
  struct Tick {
    double fraction;  // From 0 at the bottom of the bar to 1 at its top.
    std::string label;
  };

  // Zero is near-white. The range is [-x, x], [0, x] or [-x, 0].
  static ColorScale Linear(double low, double high) {
    return {low, high, false};
  }

  // For magnitudes: near-white up to `low`, which is positive, and then orange
  // to red.
  static ColorScale Logarithmic(double low, double high) {
    return {low, high, true};
  }

  uint8_t IndexOf(double value) const;

  // The colour at this fraction of the colour bar's height.
  uint8_t IndexAtFraction(double fraction) const;

  // Ticks at round values, at least `min_gap` of the bar's height apart.
  std::vector<Tick> Ticks(double min_gap) const;

 private:
  ColorScale(double low, double high, bool logarithmic)
      : low_(low), high_(high), logarithmic_(logarithmic) {}

  double FractionOf(double value) const;

  double low_;
  double high_;
  bool logarithmic_;
};

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_COLOR_SCALE_H_
