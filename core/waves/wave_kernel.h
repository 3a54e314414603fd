// The SIMD kernel behind WavePlan, and the constants that it reads.

#ifndef POSENC_CORE_WAVES_WAVE_KERNEL_H_
#define POSENC_CORE_WAVES_WAVE_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/simd/dispatch.h"
#include "core/tensor/shared_bytes.h"
#include "core/waves/waves.h"

namespace posenc {

// The most pairs that the kernel loads at once.
inline constexpr int kMaxGroup = 2 * kMaxLanes;

// Each list has `stride` entries: one for each pair, and then enough copies of
// the last that a whole group can be loaded there.
struct WaveConstants {
  int stride = 0;

  // Rounded to odd, so that it rounds to every dtype as the true one does.
  double amplitude = 0;

  // What |amplitude| lacks of the true one, give or take `peak_error`.
  double peak_low = 0;
  double peak_error = 0;

  // 2 pi times the true one, as the sum of two doubles.
  std::array<double, 2> turn_slope = {};

  // In radians per position, and in magnitude.
  double largest_frequency = 0;

  // The frequency in turns per position, as the sum of three doubles. With
  // float32 angles: turns per radian.
  std::vector<double> turns_high;
  std::vector<double> turns_middle;
  std::vector<double> turns_low;

  // |amplitude x frequency| is (high + low) / divisor, but for `slope_error` of
  // itself. If it is nearly a short fraction, high / divisor is that fraction.
  double slope_error = 0;
  std::vector<double> slope_high;
  std::vector<double> slope_low;
  std::vector<double> slope_divisors;

  // With several axes: which one each pair reads.
  std::vector<int64_t> axes;

  // With float32 angles: the frequency in radians per position.
  std::vector<float> radians;

  // For each k up to `steps`, a list of sin(k x frequency) and one of cos, all
  // aligned. And a bound on those |sines| for each pair. Not with float32
  // angles.
  int steps = 0;
  SharedBytes step_lists;
  std::vector<double> step_reach;
};

// One term of the series in y^2 of sin(2 pi y) / y and of cos(2 pi y), each as
// the sum of two doubles.
struct FineTerm {
  std::array<double, 2> sine;
  std::array<double, 2> cosine;
};

// From the last term to the first. For |y| <= 1/8 the rest is under 2^-107.
const std::array<FineTerm, 14>& FineSeries();

// Fills the step lists, given the others and `steps`.
void ComputeWaveSteps(WaveConstants& constants);

// As WavePlan's FillRange() and FillAt(), for the channels in bands.
void FillWaveRange(const Waves& waves, const WaveConstants& constants,
                   int64_t first, int64_t count, v1::Dtype dtype,
                   std::byte* out);
void FillWavesAt(const Waves& waves, const WaveConstants& constants,
                 absl::Span<const double> coordinates, v1::Dtype dtype,
                 std::byte* out);

}  // namespace posenc

#endif  // POSENC_CORE_WAVES_WAVE_KERNEL_H_
