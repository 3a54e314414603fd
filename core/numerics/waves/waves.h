// The sines and cosines that sinusoidal, grid and RoPE encodings are made of,
// and a slow but exact way to compute one. wave_plan.h computes the same values
// quickly.

#ifndef POSENC_CORE_NUMERICS_WAVES_WAVES_H_
#define POSENC_CORE_NUMERICS_WAVES_WAVES_H_

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/numerics/exact/real.h"
#include "posenc/v1/spec.pb.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// The kernel's error bound and the speed of its fast paths rest on these.
inline constexpr int kMaxAxes = 16;
inline constexpr double kMaxFrequency = 1e9;  // Radians per position.
inline constexpr double kMinAmplitude = 1e-50;
inline constexpr double kMaxAmplitude = 1e50;

// A nonzero frequency, position or angle below this is taken as this, sign
// kept, so that nothing underflows. This changes no rounded value: within the
// limits above the sine is still under half the least subnormal, and the cosine
// still just under 1. A power of two would make sines that look like ties.
inline constexpr double kTiny = 1e-123;

// Consecutive pairs that fill consecutive channels in one layout.
struct WaveBand {
  int first_pair = 0;
  int first_channel = 0;
  int channels = 0;  // If it is odd, the last pair has no cosine.
  v1::Layout layout = v1::LAYOUT_INTERLEAVED;

  int sines() const { return (channels + 1) / 2; }
  int cosines() const { return channels / 2; }

  // Where in the row the band's pair number `i` goes.
  int SineChannel(int i) const {
    if (layout == v1::LAYOUT_INTERLEAVED) return first_channel + 2 * i;
    return first_channel + i + (layout == v1::LAYOUT_COS_SIN ? cosines() : 0);
  }
  int CosineChannel(int i) const {
    if (layout == v1::LAYOUT_INTERLEAVED) return first_channel + 2 * i + 1;
    return first_channel + i + (layout == v1::LAYOUT_SIN_COS ? sines() : 0);
  }
};

// Rows in which pair i holds amplitude x sin and amplitude x cos of
//
//   (position[axis] + offsets[axis]) x frequency(i),  axis = pair_axes[i].
struct Waves {
  // Channels in a row. Any that come after the last band are zero.
  int width = 0;

  // In order, with no gap in their pairs or channels.
  std::vector<WaveBand> bands;

  // One for each axis, at most 2^53 in magnitude.
  std::vector<double> offsets = {0};

  // One for each pair, or none if there is one axis.
  std::vector<int> pair_axes;

  // The formulas, evaluated with `bits` (see kGuardBits). Frequencies are in
  // radians per position, for `count` pairs from `first` on. A result that is
  // exact may have fewer bits.
  std::function<Real(int bits)> amplitude;
  std::function<std::vector<Real>(int first, int count, int bits)> frequencies;

  // Round the position, the frequency and their product to float32. The offsets
  // must be zero.
  bool float32_angles = false;

  // What the kernel multiplies its argument by, for a pair of `frequency`.
  Real KernelFrequency(const Real& frequency) const;

  int axes() const { return offsets.size(); }
  int AxisOf(int pair) const { return pair_axes.empty() ? 0 : pair_axes[pair]; }
  int pairs() const {
    return bands.empty() ? 0 : bands.back().first_pair + bands.back().sines();
  }
};

// scale x base^(-i / denominator) for `count` values of i from `first` on. The
// precision is that of `base`.
std::vector<Real> Ladder(const Real& scale, const Real& base,
                         const Real& denominator, int first, int count);

// Pairs `first` to `first + count - 1` of a list made of runs of the given
// lengths. `part_of_run(run, first, count)` gives a part of one run.
std::vector<Real> JoinRuns(
    absl::Span<const int> lengths, int first, int count,
    absl::FunctionRef<std::vector<Real>(int, int, int)> part_of_run);

// `x`, or kTiny with its sign if it is smaller and not zero.
Real AtLeastTiny(const Real& x);

enum class Phase { kSine, kCosine };

// One correctly rounded value, from the formulas alone. `position` has a
// coordinate for each axis. Takes tens of microseconds.
double PreciseWave(const Waves& waves, const double* position, int pair,
                   Phase phase, v1::Dtype dtype);

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_WAVES_WAVES_H_
