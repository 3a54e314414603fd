// Each path computes an interval that contains the true value. If both ends
// round to the same bits, those are the correctly rounded result. If not, the
// next, slower path is tried:
//
//   stepped      rows around an anchor, by angle addition    stepped-inl.h
//    or rough    a short reduction and series, for one row   FillRoughly()
//   direct       a sine and cosine to nearly full accuracy   direct-inl.h
//    or careful  a peak or a tangent, less its bend          near_tie-inl.h
//   fine         double-double, if hard cases keep coming    near_tie-inl.h
//   precise      MPFR, with as many bits as it takes         PreciseWave()

#include "core/numerics/waves/wave_kernel.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/base/limits.h"
#include "core/numerics/simd/targets.h"
#include "core/numerics/waves/repeat_finder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/waves/wave_kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/numerics/waves/direct-inl.h"
#include "core/numerics/waves/stepped-inl.h"
#include "core/numerics/waves/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

// Twice what RoughSinCos() may be off by, which leaves room for the roundings.
constexpr double kRoughError = 0x1p-40;

// Fills rows one at a time.
template <class Format>
class RowKernel {
 public:
  using Bits = typename Format::Bits;

  RowKernel(const Waves& waves, const WaveConstants& constants, int axes)
      : waves_(waves),
        constants_(constants),
        direct_(waves, constants),
        repeats_(waves, axes),
        backoff_(constants.stride / kStrip + 1) {}

  void FillRange(int64_t first, int64_t count, Bits* out) {
    for (int64_t row = 0; row < count; ++row) {
      FillRow(Position(waves_, first + row), out + row * waves_.width);
    }
  }

  void FillAt(absl::Span<const double> coordinates, Bits* out) {
    for (size_t i = 0; i < coordinates.size(); i += waves_.axes()) {
      FillRow(Position(waves_, &coordinates[i], 1), out);
      out += waves_.width;
    }
  }

 private:
  HWY_FLATTEN void FillRow(const Position& position, Bits* row) {
    for (size_t i = 0; i < waves_.bands.size(); ++i) {
      const WaveBand band = waves_.bands[i];
      if (const Bits* earlier = repeats_.Find(i, position.raw.data(), row)) {
        std::copy_n(earlier + band.first_channel, band.channels,
                    row + band.first_channel);
        continue;
      }
      for (int begin = 0; begin < band.sines(); begin += kStrip) {
        const int end = std::min(begin + kStrip, band.sines());
        if constexpr (kRounds<Format>) {
          const int strip = (band.first_pair + begin) / kStrip;
          const auto rough = [&]() HWY_ATTR {
            return FillRoughly(position, band, begin, end, row);
          };
          if (backoff_[strip].Try(rough)) continue;
        }
        direct_.Fill(position, band, begin, end, row);
      }
    }
  }

  HWY_INLINE bool FillRoughly(const Position& position, const WaveBand& band,
                              int begin, int end, Bits* row) {
    if (position.largest * constants_.largest_frequency > kMaxRoughRadians) {
      return false;
    }
    // In a loop of its own, as in StripAngles.
    PerVector<Doubles> shifted;
    PerVector<Doubles> rests;
    for (int i = 0; i < InWholeGroups(end - begin); i += kLanes) {
      const int pair = band.first_pair + begin + i;
      const RoughAngle angle = ReduceRoughly(
          constants_, pair, Argument(waves_, constants_, position, pair));
      shifted[i] = angle.shifted;
      rests[i] = angle.rest;
    }
    const Doubles amplitude = Splat(constants_.amplitude);
    const double bias = Bias(constants_, kRoughError);
    const auto estimate = [&](size_t i) HWY_ATTR {
      const SinCos unit = RoughSinCos({shifted[i], rests[i]});
      return Estimates<1>{{hn::MulAdd(amplitude, unit.sine, Splat(bias))},
                          {hn::MulAdd(amplitude, unit.cosine, Splat(bias))},
                          Splat(bias)};
    };
    constexpr ptrdiff_t kAhead = 3 * kKiB / sizeof(Bits);
    return FillStrip<Format>(estimate, bias, band, begin, end,
                             std::array{Row<Bits>{row, kAhead}});
  }

  const Waves& waves_;
  const WaveConstants& constants_;
  DirectKernel<Format> direct_;
  RepeatFinder<Bits> repeats_;
  std::vector<Backoff> backoff_;
};

}  // namespace

void FillRange(const Waves& waves, const WaveConstants& constants,
               int64_t first, int64_t count, v1::Dtype dtype, std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    auto* const rows = reinterpret_cast<typename Format::Bits*>(out);
    if constexpr (kRounds<Format>) {
      if (constants.steps > 0) {
        return SteppedKernel<Format>(waves, constants).Fill(first, count, rows);
      }
    }
    RowKernel<Format>(waves, constants, /*axes=*/1)
        .FillRange(first, count, rows);
  });
}

void FillAt(const Waves& waves, const WaveConstants& constants,
            absl::Span<const double> coordinates, v1::Dtype dtype,
            std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    RowKernel<Format>(waves, constants, waves.axes())
        .FillAt(coordinates, reinterpret_cast<typename Format::Bits*>(out));
  });
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posenc {

HWY_EXPORT(TabulateSteps);
HWY_EXPORT(FillRange);
HWY_EXPORT(FillAt);

void ComputeWaveSteps(WaveConstants& constants) {
  HWY_DYNAMIC_DISPATCH(TabulateSteps)(constants);
}

void FillWaveRange(const Waves& waves, const WaveConstants& constants,
                   int64_t first, int64_t count, v1::Dtype dtype,
                   std::byte* out) {
  HWY_DYNAMIC_DISPATCH(FillRange)(waves, constants, first, count, dtype, out);
}

void FillWavesAt(const Waves& waves, const WaveConstants& constants,
                 absl::Span<const double> coordinates, v1::Dtype dtype,
                 std::byte* out) {
  HWY_DYNAMIC_DISPATCH(FillAt)(waves, constants, coordinates, dtype, out);
}

}  // namespace posenc
#endif  // HWY_ONCE
