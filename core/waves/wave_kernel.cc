// Every value is first known to lie in an interval. If both ends round to the
// same bits, those are the answer. If not, the next of three paths tries:
//
//   stepped   a row from a nearby anchor row, by angle addition    FillTile
//    or rough a short reduction and series, for lone positions     FillRow
//   direct    a sine and cosine to nearly full relative accuracy   DirectKernel
//   precise   MPFR, with as many bits as it takes                  PreciseWave
//
// In the bounds, u = 2^-53 and A is the amplitude.

#include "core/waves/wave_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/waves/wave_kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/waves/direct-inl.h"
#include "core/waves/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

// A stepped value is the sum of two products, each of an anchor's value (10 u,
// as above) and a step's (7 u). Rounding the product adds 1 u, and the three
// sums that reach the interval's upper end add 3 u: 21 u of the products'
// magnitudes added up. By Cauchy-Schwarz that total is at most |A|; for a sine
// it is also at most |A| (|sin anchor| + |sin step|), which keeps tiny sines on
// this path.
constexpr double kSteppedError = 32 * 0x1p-53;

// Twice what RoughSinCos() may be off by, which leaves room for the roundings.
constexpr double kRoughError = 0x1p-40;

// Fills rows in one format.
template <class Format>
class Kernel {
 public:
  using Bits = typename Format::Bits;

  Kernel(const Waves& waves, const WaveConstants& constants)
      : waves_(waves), constants_(constants), direct_(waves, constants) {}

  void FillRange(int64_t first, int64_t count, Bits* out) const {
    if constexpr (kRounds) {
      if (constants_.steps > 0) return FillBySteps(first, count, out);
    }
    for (int64_t row = 0; row < count; ++row) {
      FillRow(Position(waves_, first + row), out + row * waves_.width);
    }
  }

  void FillAt(absl::Span<const double> coordinates, Bits* out) const {
    for (size_t i = 0; i < coordinates.size(); i += waves_.axes()) {
      FillRow(Position(waves_, &coordinates[i], 1), out);
      out += waves_.width;
    }
  }

 private:
  // float64 is not rounded, so a shortcut would show in its last bits.
  static constexpr bool kRounds = sizeof(Bits) < sizeof(double);

  // The pairs whose anchors are kept at once: few enough for the stack, and
  // so many that most rows are written from end to end.
  static constexpr int kTile = 2048;

  // A tile of an anchor row, amplitude included.
  struct Anchors {
    HWY_ALIGN std::array<double, kTile> sines;
    HWY_ALIGN std::array<double, kTile> cosines;
    HWY_ALIGN std::array<double, kTile> minus_sine_errors;
  };

  HWY_FLATTEN void FillRow(const Position& position, Bits* row) const {
    for (const WaveBand band : waves_.bands) {
      for (int begin = 0; begin < band.sines(); begin += kStrip) {
        const int end = std::min(begin + kStrip, band.sines());
        if constexpr (kRounds) {
          if (FillRoughly(position, band, begin, end, row)) continue;
        }
        direct_.Fill(position, band, begin, end, row);
      }
    }
  }

  HWY_INLINE bool FillRoughly(const Position& position, const WaveBand& band,
                              int begin, int end, Bits* row) const {
    if (position.largest * constants_.largest_frequency > kMaxRoughRadians) {
      return false;
    }
    const Doubles amplitude = Splat(constants_.amplitude);
    const Doubles above = hn::Abs(amplitude) * Splat(kRoughError);
    // Not a negation: an exact zero must come out as +0.
    const Doubles below = Splat(0) - above;
    const auto intervals = [&](ptrdiff_t i) HWY_ATTR {
      const int pair = band.first_pair + begin + i;
      const SinCos unit = RoughSinCos(
          constants_, pair, Argument(waves_, constants_, position, pair));
      return Intervals{hn::MulAdd(amplitude, unit.sine, below),
                       hn::MulAdd(amplitude, unit.sine, above),
                       hn::MulAdd(amplitude, unit.cosine, below),
                       hn::MulAdd(amplitude, unit.cosine, above)};
    };
    return FillStrip<Format>(intervals, band, begin, end, row);
  }

  // A tile at a time, so that its steps stay in the CPU's cache.
  void FillBySteps(int64_t first, int64_t count, Bits* out) const {
    for (const WaveBand& band : waves_.bands) {
      for (int tile = 0; tile < band.sines(); tile += kTile) {
        for (int64_t row = 0; row < count; row += constants_.steps) {
          FillTile(first + row,
                   std::min<int64_t>(constants_.steps, count - row), band, tile,
                   out + row * waves_.width);
        }
      }
    }
  }

  // Fills the band's pairs from `tile` on, in the anchor's row and those after.
  HWY_FLATTEN void FillTile(int64_t anchor, int rows, const WaveBand band,
                            int tile, Bits* row) const {
    const int tile_end = std::min(tile + kTile, band.sines());
    Anchors anchors;
    ComputeAnchors(Position(waves_, anchor), band.first_pair + tile,
                   tile_end - tile, anchors);
    for (int step = 0; step < rows; ++step, row += waves_.width) {
      for (int begin = tile; begin < tile_end; begin += kStrip) {
        const int end = std::min(begin + kStrip, tile_end);
        const auto intervals =
            Stepped(anchors, begin - tile, step, band.first_pair + begin);
        if (HWY_UNLIKELY(
                !FillStrip<Format>(intervals, band, begin, end, row))) {
          direct_.Fill(Position(waves_, anchor + step), band, begin, end, row);
        }
      }
    }
  }

  void ComputeAnchors(const Position& position, int first_pair, int count,
                      Anchors& anchors) const {
    const Doubles amplitude = Splat(constants_.amplitude);
    for (int i = 0; i < count; i += kLanes) {
      const int pair = first_pair + i;
      const SinCos unit = EvaluateSinCos(
          constants_, pair, Argument(waves_, constants_, position, pair),
          position.has_low);
      const Doubles size =
          hn::Abs(unit.sine) + LoadAt(constants_.step_reach, pair);
      // A floor enters through both products. The steps' are in their reach.
      const Doubles error =
          hn::MulAdd(size, Splat(kSteppedError), Splat(2) * unit.floor);
      hn::Store(amplitude * unit.sine, DoubleTag(), &anchors.sines[i]);
      hn::Store(amplitude * unit.cosine, DoubleTag(), &anchors.cosines[i]);
      // Not a negation: an exact zero must come out as +0.
      hn::Store(Splat(0) - hn::Abs(amplitude) * error, DoubleTag(),
                &anchors.minus_sine_errors[i]);
    }
  }

  // The inner loop of a table: the intervals of the pairs from `pair` on, in
  // the row that is `step` after the anchor. `place` is that pair's in
  // `anchors`.
  HWY_INLINE auto Stepped(const Anchors& anchors, int place, int step,
                          int pair) const {
    const size_t start = step * constants_.stride + pair;
    const double* const step_sines = &constants_.step_sines[start];
    const double* const step_cosines = &constants_.step_cosines[start];
    // The floors, under 2^-66 together, fit in the slack of kSteppedError.
    const Doubles minus_cosine_error =
        Splat(0 - std::abs(constants_.amplitude) * kSteppedError);
    return [=, &anchors](ptrdiff_t i) HWY_ATTR {
      const DoubleTag d;
      const Doubles sin_a = hn::Load(d, &anchors.sines[place + i]);
      const Doubles cos_a = hn::Load(d, &anchors.cosines[place + i]);
      const Doubles sin_b = hn::LoadU(d, step_sines + i);
      const Doubles cos_b = hn::LoadU(d, step_cosines + i);
      const Doubles minus_sine_error =
          hn::Load(d, &anchors.minus_sine_errors[place + i]);

      const Doubles sine =
          hn::MulAdd(sin_a, cos_b, hn::MulAdd(cos_a, sin_b, minus_sine_error));
      const Doubles cosine = hn::MulAdd(
          cos_a, cos_b, hn::NegMulAdd(sin_a, sin_b, minus_cosine_error));
      return Intervals{sine, hn::MulAdd(Splat(-2), minus_sine_error, sine),
                       cosine,
                       hn::MulAdd(Splat(-2), minus_cosine_error, cosine)};
    };
  }

  const Waves& waves_;
  const WaveConstants& constants_;
  const DirectKernel<Format> direct_;
};

}  // namespace

void ComputeSteps(WaveConstants& constants) {
  constants.step_sines.resize(constants.steps * constants.stride);
  constants.step_cosines.resize(constants.steps * constants.stride);
  constants.step_reach.resize(constants.stride);
  for (int step = 0; step < constants.steps; ++step) {
    for (int pair = 0; pair < constants.stride; pair += kLanes) {
      const SinCos unit =
          EvaluateSinCos(constants, pair, {Splat(step), Splat(0)}, false);
      const int at = step * constants.stride + pair;
      hn::StoreU(unit.sine, DoubleTag(), &constants.step_sines[at]);
      hn::StoreU(unit.cosine, DoubleTag(), &constants.step_cosines[at]);
      const Doubles reach =
          hn::MulAdd(unit.floor, Splat(2 / kSteppedError), hn::Abs(unit.sine));
      hn::StoreU(hn::Max(reach, LoadAt(constants.step_reach, pair)),
                 DoubleTag(), &constants.step_reach[pair]);
    }
  }
}

void FillRange(const Waves& waves, const WaveConstants& constants,
               int64_t first, int64_t count, v1::Dtype dtype, std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    Kernel<Format>(waves, constants)
        .FillRange(first, count, reinterpret_cast<typename Format::Bits*>(out));
  });
}

void FillAt(const Waves& waves, const WaveConstants& constants,
            absl::Span<const double> coordinates, v1::Dtype dtype,
            std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    Kernel<Format>(waves, constants)
        .FillAt(coordinates, reinterpret_cast<typename Format::Bits*>(out));
  });
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posenc {

HWY_EXPORT(ComputeSteps);
HWY_EXPORT(FillRange);
HWY_EXPORT(FillAt);

void ComputeWaveSteps(WaveConstants& constants) {
  HWY_DYNAMIC_DISPATCH(ComputeSteps)(constants);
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
