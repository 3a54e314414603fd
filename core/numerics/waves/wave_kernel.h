// The SIMD kernel behind WavePlan, and the constants that it reads.

#ifndef POSENC_CORE_NUMERICS_WAVES_WAVE_KERNEL_H_
#define POSENC_CORE_NUMERICS_WAVES_WAVE_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/dispatch.h"
#include "core/numerics/waves/waves.h"
#include "core/tensor/shared_bytes.h"

namespace posenc {

// The precision at which a plan evaluates formulas. Three doubles hold 159
// bits.
inline constexpr int kPlanBits = 192 + kGuardBits;

// The nearest double to a number, and the nearest to what that leaves.
using TwoDoubles = std::array<double, 2>;

// The most pairs that the kernel loads at once.
inline constexpr int kMaxGroup = 2 * kMaxLanes;

// Each list has `stride` entries: one for each pair, and then enough copies of
// the last that a whole group can be loaded there.
struct WaveConstants {
  int stride = 0;

  // Rounded to odd, so that it rounds to every dtype as the true one does.
  double amplitude = 0;

  // The magnitude of the true amplitude, to within `peak_error`, and 2 pi times
  // that.
  TwoDoubles peak = {};
  double peak_error = 0;
  TwoDoubles turn_slope = {};

  // In radians per position, and in magnitude.
  double largest_frequency = 0;

  // The frequency in turns per position, as the sum of three doubles. With
  // float32 angles: turns per radian.
  std::vector<double> turns_high;
  std::vector<double> turns_middle;
  std::vector<double> turns_low;

  // |amplitude x frequency| is (high + low) / divisor, with a relative error of
  // `slope_error`. For a slow wave whose slope is nearly a short fraction, high
  // / divisor is that fraction.
  double slope_error = 0;
  std::vector<double> slope_high;
  std::vector<double> slope_low;
  std::vector<double> slope_divisors;
  bool has_divisors = false;  // Other than 1.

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

#endif  // POSENC_CORE_NUMERICS_WAVES_WAVE_KERNEL_H_
