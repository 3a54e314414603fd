#include "core/numerics/resample/taps.h"

#include <algorithm>
#include <cmath>

namespace posenc {
namespace {

// Keys' cubic convolution kernel, for z >= 0.
double Cubic(double a, double z) {
  if (z <= 1) return ((a + 2) * z - (a + 3)) * z * z + 1;
  return z < 2 ? a * (((z - 5) * z + 8) * z - 4) : 0;
}

// Samples per output.
double Step(const AxisResampling& axis) {
  if (!axis.align_corners) return static_cast<double>(axis.from) / axis.to;
  return axis.to == 1 ? 0 : (axis.from - 1.0) / (axis.to - 1.0);
}

// Where an output lies among the samples. Dividing last makes the result exact
// whenever it falls on a sample.
double Centre(const AxisResampling& axis, double output) {
  if (!axis.align_corners) {
    return ((2 * output + 1) * axis.from - axis.to) / (2.0 * axis.to);
  }
  // When it antialiases, PyTorch takes only the step from `align_corners`.
  if (axis.antialias) return (output + 0.5) * Step(axis) - 0.5;
  return axis.to == 1 ? 0 : output * (axis.from - 1.0) / (axis.to - 1.0);
}

}  // namespace

Taps::Taps(const AxisResampling& axis, int64_t output)
    : axis_(axis), centre_(Centre(axis, output)) {
  if (axis.antialias) stretch_ = std::max(Step(axis), 1.0);
  const double reach = (axis.cubic ? 2 : 1) * stretch_;
  first_ = static_cast<int64_t>(std::floor(centre_ - reach)) + 1;
  last_ = static_cast<int64_t>(std::floor(centre_ + reach));
  if (!axis.antialias) return;

  first_ = SampleOf(first_);
  last_ = SampleOf(last_);
  double total = 0;
  for (int64_t tap = first_; tap <= last_; ++tap) total += WeightOf(tap);
  total_ = total;
}

int64_t Taps::SampleOf(int64_t tap) const {
  return std::clamp<int64_t>(tap, 0, axis_.from - 1);
}

double Taps::WeightOf(int64_t tap) const {
  const double z = std::abs(tap - centre_) / stretch_;
  const double weight = axis_.cubic ? Cubic(axis_.antialias ? -0.5 : -0.75, z)
                                    : std::max(1 - z, 0.0);
  return weight / total_;
}

}  // namespace posenc
