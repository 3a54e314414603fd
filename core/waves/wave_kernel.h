// The SIMD kernel behind WavePlan, and the constants that it reads.

#ifndef POSENC_CORE_WAVES_WAVE_KERNEL_H_
#define POSENC_CORE_WAVES_WAVE_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/waves/waves.h"

namespace posenc {

// Each list has `stride` entries: one for each pair, and then enough copies of
// the last that a whole vector can be loaded there.
struct WaveConstants {
  int stride = 0;

  // Rounded to odd, so that it rounds to every dtype as the true one does.
  double amplitude = 0;

  // What |amplitude| lacks of the true one, and 2 pi times the true one as the
  // sum of two doubles.
  double peak_low = 0;
  std::array<double, 2> turn_slope = {};

  // In radians per position, and in magnitude.
  double largest_frequency = 0;

  // The frequency in turns per position, as the sum of three doubles. With
  // float32 angles: turns per radian.
  std::vector<double> turns_high;
  std::vector<double> turns_middle;
  std::vector<double> turns_low;

  // At least |amplitude x frequency|, in at most 26 bits; equal to it if that
  // fits.
  std::vector<double> slope_limits;

  // With several axes: which one each pair reads.
  std::vector<int64_t> axes;

  // With float32 angles: the frequency in radians per position.
  std::vector<float> radians;

  // sin and cos of k x frequency, in a list for each k below `steps`, and a
  // bound on those |sines| for each pair. Not with float32 angles.
  int steps = 0;
  std::vector<double> step_sines;
  std::vector<double> step_cosines;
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

#endif  // POSENC_CORE_WAVES_WAVE_KERNEL_H_
