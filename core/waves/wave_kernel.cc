// Every value is first known to lie in an interval. If both ends round to the
// same bits, those are the answer. If not, the next of three paths tries:
//
//   stepped   a row from a nearby anchor row, by angle addition    FillSteps
//   direct    a sine and cosine of their own, to relative accuracy  FillDirect
//   precise   MPFR, with as many bits as it takes                   PreciseWave
//
// In the bounds, u = 2^-53 and A is the amplitude.

#include "core/waves/wave_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/simd/targets.h"
#include "core/tensor/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/waves/wave_kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/simd/formats-inl.h"
#include "core/waves/sincos-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

// A direct value is within 7 u of its size. The amplitude's own rounding adds
// 2 u, multiplying by it 1 u, and forming an end of the interval 1 u: 11 u.
constexpr double kDirectError = 16 * 0x1p-53;

// A stepped value is the sum of two products, each of an anchor's value (10 u,
// as above) and a step's (7 u). Rounding the product adds 1 u, and the three
// sums that reach the interval's upper end add 3 u: 21 u of the products'
// magnitudes added up. By Cauchy-Schwarz that total is at most |A|; for a sine
// it is also at most |A| (|sin anchor| + |sin step|), which keeps tiny sines on
// this path.
constexpr double kSteppedError = 32 * 0x1p-53;

// One position, with each axis's offset added exactly.
struct Position {
  Position(const Waves& waves, const double* coordinates, int stride) {
    for (int axis = 0; axis < waves.axes(); ++axis) {
      raw[axis] = coordinates[axis * stride];
      const Split sum = ExactSum(Splat(raw[axis]), Splat(waves.offsets[axis]));
      high[axis] = hn::GetLane(sum.high);
      low[axis] = hn::GetLane(sum.low);
      if (high[axis] != 0 && std::abs(high[axis]) < kTiny) {
        high[axis] = std::copysign(kTiny, high[axis]);
      }
      has_low |= low[axis] != 0;
    }
  }

  // The same coordinate on every axis.
  Position(const Waves& waves, double coordinate)
      : Position(waves, &coordinate, 0) {}

  std::array<double, kMaxAxes> raw = {};
  std::array<double, kMaxAxes> high = {};
  std::array<double, kMaxAxes> low = {};
  bool has_low = false;
};

// Fills rows in one format.
template <class Format>
class Kernel {
 public:
  using Bits = typename Format::Bits;

  Kernel(const Waves& waves, const WaveConstants& constants)
      : waves_(waves), constants_(constants) {}

  void FillRange(int64_t first, int64_t count, Bits* out) const {
    // float64 is not rounded, so stepping would show in its last bits.
    if constexpr (sizeof(Bits) < sizeof(double)) {
      if (constants_.steps > 0) {
        for (int64_t row = 0; row < count; row += constants_.steps) {
          FillFromAnchor(first + row,
                         std::min<int64_t>(constants_.steps, count - row),
                         out + row * waves_.width);
        }
        return;
      }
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
  // The pairs whose anchors are kept at once: few enough for the L1 cache.
  static constexpr int kTile = 512;

  // A tile of an anchor row, amplitude included.
  struct Anchors {
    HWY_ALIGN std::array<double, kTile> sines;
    HWY_ALIGN std::array<double, kTile> cosines;
    HWY_ALIGN std::array<double, kTile> minus_sine_errors;
  };

  void FillRow(const Position& position, Bits* row) const {
    for (const WaveBand band : waves_.bands) {
      for (int i = 0; i < band.sines(); i += kLanes) {
        FillDirect(position, band, i, row);
      }
    }
  }

  void FillFromAnchor(int64_t first, int rows, Bits* out) const {
    const Position position(waves_, first);
    Anchors anchors;
    for (const WaveBand& band : waves_.bands) {
      for (int begin = 0; begin < band.sines(); begin += kTile) {
        const int count = std::min(kTile, band.sines() - begin);
        ComputeAnchors(position, band.first_pair + begin, count, anchors);
        for (int step = 0; step < rows; ++step) {
          FillSteps(anchors, first, step, band, begin, count,
                    out + int64_t{step} * waves_.width);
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
          constants_, pair, Argument(position, pair), position.has_low);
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

  // The inner loop of a table: the band's pairs `begin` to `begin + count - 1`,
  // in the row that is `step` after the anchor.
  HWY_INLINE void FillSteps(const Anchors& anchors, int64_t anchor, int step,
                            const WaveBand band, int begin, int count,
                            Bits* row) const {
    const DoubleTag d;
    const size_t start = step * constants_.stride + band.first_pair + begin;
    const double* const step_sines = &constants_.step_sines[start];
    const double* const step_cosines = &constants_.step_cosines[start];
    // The floors, under 2^-66 together, fit in the slack of kSteppedError.
    const Doubles minus_cosine_error =
        Splat(0 - std::abs(constants_.amplitude) * kSteppedError);
    std::optional<Position> position;  // Made only if a value is in doubt.
    for (int i = 0; i < count; i += kLanes) {
      const Doubles sin_a = hn::Load(d, &anchors.sines[i]);
      const Doubles cos_a = hn::Load(d, &anchors.cosines[i]);
      const Doubles sin_b = hn::LoadU(d, step_sines + i);
      const Doubles cos_b = hn::LoadU(d, step_cosines + i);
      const Doubles minus_sine_error =
          hn::Load(d, &anchors.minus_sine_errors[i]);

      const Doubles sine_low =
          hn::MulAdd(sin_a, cos_b, hn::MulAdd(cos_a, sin_b, minus_sine_error));
      const Doubles cosine_low = hn::MulAdd(
          cos_a, cos_b, hn::NegMulAdd(sin_a, sin_b, minus_cosine_error));
      const Floats sine = ToFloats(sine_low);
      const Floats cosine = ToFloats(cosine_low);
      const auto doubt = hn::Or(
          Doubt(sine, hn::MulAdd(Splat(-2), minus_sine_error, sine_low)),
          Doubt(cosine, hn::MulAdd(Splat(-2), minus_cosine_error, cosine_low)));

      const hn::RebindToUnsigned<FloatTag> du;
      if (HWY_LIKELY(hn::AllTrue(du, hn::Eq(doubt, hn::Zero(du))))) {
        StorePairs(Format::Narrow(FloatTag(), sine),
                   Format::Narrow(FloatTag(), cosine), band, begin + i, row);
      } else {
        if (!position.has_value()) position.emplace(waves_, anchor + step);
        RetryDirectly(*position, band, begin + i, row);
      }
    }
  }

  // Nonzero in the lanes where narrowing `low` may not give the rounding of a
  // value between `low`, already in float32, and `high`.
  static HWY_INLINE auto Doubt(Floats low, Doubles high) {
    const hn::RebindToUnsigned<FloatTag> du;
    const auto bits = hn::BitCast(du, low);
    const auto differ = hn::Xor(bits, hn::BitCast(du, ToFloats(high)));
    // Rounding twice goes wrong only through a float32 that is a 16-bit tie.
    if constexpr (Format::kDtype == v1::DTYPE_BFLOAT16) {
      const auto tie = hn::Eq(hn::ShiftLeft<16>(bits), hn::Set(du, 1U << 31));
      return hn::Or(differ, hn::VecFromMask(du, tie));
    } else if constexpr (Format::kDtype == v1::DTYPE_FLOAT16) {
      // A subnormal's ties have even more trailing zeros than the usual 12.
      const auto is_short = hn::Eq(hn::ShiftLeft<20>(bits), hn::Zero(du));
      const Floats kept =
          Format::Widen(FloatTag(), Format::Narrow(FloatTag(), low));
      return hn::Or(
          differ,
          hn::IfThenElseZero(is_short, hn::Xor(bits, hn::BitCast(du, kept))));
    } else {
      return differ;
    }
  }

  // Kept out of line, so that the inner loop keeps its registers.
  HWY_NOINLINE void RetryDirectly(const Position& position, WaveBand band,
                                  int i, Bits* row) const {
    FillDirect(position, band, i, row);
  }

  // What the frequencies of the pairs from `pair` on are multiplied by.
  HWY_INLINE Split Argument(const Position& position, int pair) const {
    Split x = {Splat(position.high[0]), Splat(position.low[0])};
    if (waves_.axes() > 1) {
      const auto axes =
          hn::LoadU(hn::RebindToSigned<DoubleTag>(), &constants_.axes[pair]);
      x = {hn::GatherIndex(DoubleTag(), position.high.data(), axes),
           hn::GatherIndex(DoubleTag(), position.low.data(), axes)};
    }
    if (waves_.float32_angles) {
      const Floats radians = hn::LoadU(FloatTag(), &constants_.radians[pair]);
      x.high = hn::PromoteTo(DoubleTag(), ToFloats(x.high) * radians);
    }
    return x;
  }

  // Fills one vector of the band's pairs, from its pair number `i` on.
  HWY_INLINE void FillDirect(const Position& position, const WaveBand& band,
                             int i, Bits* row) const {
    const int pair = band.first_pair + i;
    const Split x = Argument(position, pair);
    const SinCos unit = EvaluateSinCos(constants_, pair, x, position.has_low);
    StorePairs(
        Round(unit.sine, unit.floor, x, position, pair, Phase::kSine),
        Round(unit.cosine, unit.floor, x, position, pair, Phase::kCosine), band,
        i, row);
  }

  // Rounds amplitude x `unit`, a direct sine or cosine.
  HWY_INLINE Packed<Format> Round(Doubles unit, Doubles floor, Split x,
                                  const Position& position, int pair,
                                  Phase phase) const {
    const Doubles amplitude = Splat(constants_.amplitude);
    // Adding +0 turns -0 into +0.
    const Doubles value = hn::MulAdd(amplitude, unit, Splat(0));
    if constexpr (sizeof(Bits) == sizeof(double)) {
      return RoundTo<Format>(value);
    } else {
      const Doubles error = hn::MulAdd(hn::Abs(value), Splat(kDirectError),
                                       hn::Abs(amplitude) * floor);
      const Packed<Format> low = RoundTo<Format>(value - error);
      if (HWY_LIKELY(
              hn::AllTrue(BitsTag<Format>(),
                          hn::Eq(low, RoundTo<Format>(value + error))))) {
        return low;
      }
      const auto is_zero_angle = hn::Eq(floor, Splat(0));
      return RoundNearTie(value, hn::IfThenZeroElse(is_zero_angle, error),
                          Ceiling(x, pair, phase), position, pair, phase);
    }
  }

  // What the magnitude of a value stays under, unless its angle is zero: |A|,
  // and for a sine also |A x angle|, if that product can be had exactly.
  //
  // Both are approached closely as angles shrink, and can be ties in many rows
  // of a table: at amplitude 257 in bfloat16, or at a scale of 2^-40.
  HWY_INLINE Doubles Ceiling(Split x, int pair, Phase phase) const {
    const Doubles amplitude = Splat(std::abs(constants_.amplitude));
    if (phase == Phase::kCosine) return amplitude;
    const hn::RebindToUnsigned<DoubleTag> du;
    const auto is_short = hn::And(
        hn::RebindMask(DoubleTag(),
                       hn::Eq(hn::ShiftLeft<64 - 26>(hn::BitCast(du, x.high)),
                              hn::Zero(du))),
        hn::Eq(x.low, Splat(0)));
    const Doubles tangent =
        hn::Abs(x.high) * LoadAt(constants_.slope_limits, pair);
    return hn::IfThenElse(is_short, hn::Min(amplitude, tangent), amplitude);
  }

  HWY_NOINLINE Packed<Format> RoundNearTie(Doubles value, Doubles error,
                                           Doubles ceiling,
                                           const Position& position, int pair,
                                           Phase phase) const {
    // The odd double at or just below the ceiling is no tie, and rounds as
    // everything between it and the ceiling does.
    const hn::RebindToUnsigned<DoubleTag> du;
    const auto one = hn::Set(du, 1);
    const Doubles below = hn::BitCast(
        DoubleTag(), hn::Or(hn::Sub(hn::BitCast(du, ceiling), one), one));
    const Doubles size = hn::Abs(value);
    const Doubles outer = hn::IfThenElse(hn::Eq(error, Splat(0)), size,
                                         hn::Min(size + error, below));
    const Doubles sign = hn::And(value, Splat(-0.0));
    const Packed<Format> inner_bits =
        RoundTo<Format>(hn::Xor(size - error, sign));
    const Packed<Format> outer_bits = RoundTo<Format>(hn::Xor(outer, sign));

    const BitsTag<Format> d;
    if (hn::AllTrue(d, hn::Eq(inner_bits, outer_bits))) return inner_bits;
    std::array<Bits, kLanes> results;
    std::array<Bits, kLanes> others;
    hn::StoreU(inner_bits, d, results.data());
    hn::StoreU(outer_bits, d, others.data());
    for (int lane = 0; lane < kLanes && pair + lane < waves_.pairs(); ++lane) {
      if (results[lane] == others[lane]) continue;
      StoreElement(Format::kDtype,
                   PreciseWave(waves_, position.raw.data(), pair + lane, phase,
                               Format::kDtype),
                   reinterpret_cast<std::byte*>(&results[lane]));
    }
    return hn::LoadU(d, results.data());
  }

  // Stores one vector of the band's pairs, from its pair number `i` on.
  static HWY_INLINE void StorePairs(Packed<Format> sines,
                                    Packed<Format> cosines,
                                    const WaveBand& band, int i, Bits* row) {
    const BitsTag<Format> d;
    if (HWY_UNLIKELY(i + kLanes > band.cosines())) {
      StoreLastPairs(sines, cosines, band, i, row);
    } else if (band.layout == v1::LAYOUT_INTERLEAVED) {
      hn::StoreInterleaved2(sines, cosines, d, row + band.SineChannel(i));
    } else {
      hn::StoreU(sines, d, row + band.SineChannel(i));
      hn::StoreU(cosines, d, row + band.CosineChannel(i));
    }
  }

  static HWY_NOINLINE void StoreLastPairs(Packed<Format> sines,
                                          Packed<Format> cosines, WaveBand band,
                                          int first, Bits* row) {
    std::array<Bits, kLanes> lanes;
    hn::StoreU(sines, BitsTag<Format>(), lanes.data());
    for (int i = first; i < band.sines(); ++i) {
      row[band.SineChannel(i)] = lanes[i - first];
    }
    hn::StoreU(cosines, BitsTag<Format>(), lanes.data());
    for (int i = first; i < band.cosines(); ++i) {
      row[band.CosineChannel(i)] = lanes[i - first];
    }
  }

  const Waves& waves_;
  const WaveConstants& constants_;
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
