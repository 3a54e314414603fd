// The stepped path, which fills nearly every value of a range of positions.
//
// An anchor row a is evaluated directly. With the plan's table of steps b,
//
//   sin(a ± b) = sin a cos b ± cos a sin b
//   cos(a ± b) = cos a cos b ∓ sin a sin b
//
// give two rows for six multiplications a pair, and no error accumulates.
// In the bounds, u = 2^-53 and A is the amplitude.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_STEPPED_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_STEPPED_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_STEPPED_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_STEPPED_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/base/limits.h"
#include "core/numerics/waves/direct-inl.h"
#include "core/numerics/waves/strip-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// A stepped value is the sum of two products, each of an anchor's value (10 u,
// with the amplitude) and a step's (7 u). Rounding the product adds 1 u, and
// the three sums that reach the interval's upper end add 3 u: 21 u of the
// products' magnitudes added up. By Cauchy-Schwarz that total is at most |A|;
// for a sine it is also at most |A| (|sin a| + |sin b|), which keeps tiny sines
// on this path.
inline constexpr double kSteppedError = 32 * 0x1p-53;

// Fills the step lists, given the others and `steps`.
inline void TabulateSteps(WaveConstants& constants) {
  const int stride = constants.stride;
  Buffer lists(2 * (constants.steps + 1) * stride * sizeof(double));
  constants.step_reach.resize(stride);
  auto* sines = reinterpret_cast<double*>(lists.data());
  for (int step = 0; step <= constants.steps; ++step, sines += 2 * stride) {
    for (int pair = 0; pair < stride; pair += kLanes) {
      const SinCos unit = EvaluateSinCos(
          Reduce(constants, pair, {Splat(step), Splat(0)}, /*has_low=*/false));
      hn::Store(unit.sine, DoubleTag(), sines + pair);
      hn::Store(unit.cosine, DoubleTag(), sines + stride + pair);
      const Doubles reach =
          hn::MulAdd(unit.floor, Splat(2 / kSteppedError), hn::Abs(unit.sine));
      hn::StoreU(hn::Max(reach, LoadAt(constants.step_reach, pair)),
                 DoubleTag(), &constants.step_reach[pair]);
    }
  }
  constants.step_lists = std::move(lists).Share();
}

template <class Format>
class SteppedKernel {
 public:
  using Bits = typename Format::Bits;

  SteppedKernel(const Waves& waves, const WaveConstants& constants)
      : waves_(waves), constants_(constants), direct_(waves, constants) {}

  // A tile at a time, so that its steps stay in the CPU's cache.
  void Fill(int64_t first, int64_t count, Bits* out) {
    const int64_t span = 2 * constants_.steps;
    for (const WaveBand& band : waves_.bands) {
      for (int tile = 0; tile < band.sines(); tile += kTile) {
        for (int64_t row = 0; row < count; row += span) {
          FillTile(first + row, std::min(span, count - row), band, tile,
                   out + row * waves_.width);
        }
      }
    }
  }

 private:
  // The pairs whose anchors are kept at once: few enough for the stack, and
  // enough that most rows are written sequentially, which is fastest.
  static constexpr int kTile = 2048;

  // A vector of an anchor row, amplitude included.
  struct Anchor {
    Doubles sine;
    Doubles cosine;
    Doubles sine_bias;
  };
  using Anchors = PerVector<Anchor, kTile>;

  // Fills the band's pairs from `tile` on, from the outermost rows inwards to
  // the anchor.
  HWY_FLATTEN void FillTile(int64_t first, int rows, const WaveBand band,
                            int tile, Bits* out) {
    const int tile_end = std::min(tile + kTile, band.sines());
    const int middle = rows / 2;
    Anchors anchors;
    ComputeAnchors(Position(waves_, first + middle), band.first_pair + tile,
                   tile_end - tile, anchors);

    // Memory is fetched for the next anchor's rows or, if so many would not
    // stay in the cache, for the next step's.
    const ptrdiff_t width = waves_.width;
    const bool is_narrow = rows * width * sizeof(Bits) <= 128 * kKiB;
    // The floors, under 2^-66 together, fit in the slack of kSteppedError.
    const double cosine_bias = Bias(constants_, kSteppedError);
    std::array<Backoff, kTile / kStrip> backoff;
    for (int step = middle; step >= 0; --step) {
      const int before = middle - step;
      // A row past the end is written to the anchor's row, which is filled
      // last.
      const int after = middle + step < rows ? middle + step : middle;
      const std::array<Row<Bits>, 2> both = {
          {{out + before * width, is_narrow ? rows * width : width},
           {out + after * width, is_narrow ? rows * width : -width}}};
      for (int begin = tile; begin < tile_end; begin += kStrip) {
        const int end = std::min(begin + kStrip, tile_end);
        const auto stepped = [&]() HWY_ATTR {
          return FillStrip<Format>(
              Stepped(&anchors[begin - tile], step, band.first_pair + begin,
                      cosine_bias),
              cosine_bias, band, begin, end, both);
        };
        if (backoff[(begin - tile) / kStrip].Try(stepped)) continue;
        direct_.Fill(Position(waves_, first + before), band, begin, end,
                     both[0].values);
        if (after == middle) continue;
        direct_.Fill(Position(waves_, first + after), band, begin, end,
                     both[1].values);
      }
    }
  }

  void ComputeAnchors(const Position& position, int first_pair, int count,
                      Anchors& anchors) const {
    const Doubles amplitude = Splat(constants_.amplitude);
    for (int begin = 0; begin < count; begin += kStrip) {
      const int size = InWholeGroups(std::min(kStrip, count - begin));
      const StripAngles angles(waves_, constants_, position, first_pair + begin,
                               size);
      for (int i = begin; i < begin + size; i += kLanes) {
        const SinCos unit = EvaluateSinCos(angles[i - begin]);
        const Doubles reach =
            hn::Abs(unit.sine) + LoadAt(constants_.step_reach, first_pair + i);
        // A floor enters through both products. The steps' are in their reach.
        const Doubles error =
            hn::MulAdd(reach, Splat(kSteppedError), Splat(2) * unit.floor);
        Anchor& anchor = anchors[i];
        anchor.sine = amplitude * unit.sine;
        anchor.cosine = amplitude * unit.cosine;
        anchor.sine_bias = Splat(0) - hn::Abs(amplitude) * error;
      }
    }
  }

  // The inner loop of a table: the pairs from `pair` on, in the rows that are
  // `step` before and after the anchor.
  HWY_INLINE auto Stepped(const Anchor* anchors, int step, int pair,
                          double cosine_bias) const {
    const double* const step_sines =
        reinterpret_cast<const double*>(constants_.step_lists.data()) +
        2 * step * constants_.stride + pair;
    const double* const step_cosines = step_sines + constants_.stride;
    return [=](size_t i) HWY_ATTR {
      const Anchor& a = anchors[i / kLanes];
      const Doubles sin_b = hn::LoadU(DoubleTag(), step_sines + i);
      const Doubles cos_b = hn::LoadU(DoubleTag(), step_cosines + i);
      const Doubles sin_cos = hn::MulAdd(a.sine, cos_b, a.sine_bias);
      const Doubles cos_cos = hn::MulAdd(a.cosine, cos_b, Splat(cosine_bias));
      return Estimates<2>{.sines = {hn::NegMulAdd(a.cosine, sin_b, sin_cos),
                                    hn::MulAdd(a.cosine, sin_b, sin_cos)},
                          .cosines = {hn::MulAdd(a.sine, sin_b, cos_cos),
                                      hn::NegMulAdd(a.sine, sin_b, cos_cos)},
                          .sine_bias = a.sine_bias};
    };
  }

  const Waves& waves_;
  const WaveConstants& constants_;
  DirectKernel<Format> direct_;
};

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_STEPPED_INL_H_
