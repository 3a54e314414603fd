// The direct path, and the precise one behind it. They get any value right.
//
// In the bounds, u = 2^-53.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_WAVES_DIRECT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_WAVES_DIRECT_INL_H_
#undef POSENC_CORE_WAVES_DIRECT_INL_H_
#else
#define POSENC_CORE_WAVES_DIRECT_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>

#include "core/tensor/dtype.h"
#include "core/waves/near_tie-inl.h"
#include "core/waves/sincos-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// A direct value is within 7 u of its size. The amplitude's own rounding adds
// 2 u, multiplying by it 1 u, and forming an end of the interval 1 u: 11 u.
inline constexpr double kDirectError = 16 * 0x1p-53;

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
      largest = std::max(largest, std::abs(high[axis]));
    }
  }

  // The same coordinate on every axis.
  Position(const Waves& waves, double coordinate)
      : Position(waves, &coordinate, 0) {}

  // Set for the axes that there are.
  std::array<double, kMaxAxes> raw;
  std::array<double, kMaxAxes> high;
  std::array<double, kMaxAxes> low;
  double largest = 0;
  bool has_low = false;
};

// What the frequencies of the pairs from `pair` on are multiplied by.
HWY_INLINE Split Argument(const Waves& waves, const WaveConstants& constants,
                          const Position& position, int pair) {
  Split x = {Splat(position.high[0]), Splat(position.low[0])};
  if (waves.axes() > 1) {
    const auto axes =
        hn::LoadU(hn::RebindToSigned<DoubleTag>(), &constants.axes[pair]);
    x = {hn::GatherIndex(DoubleTag(), position.high.data(), axes),
         hn::GatherIndex(DoubleTag(), position.low.data(), axes)};
  }
  if (waves.float32_angles) {
    const Floats radians = hn::LoadU(FloatTag(), &constants.radians[pair]);
    x.high = hn::PromoteTo(DoubleTag(), ToFloats(x.high) * radians);
  }
  return x;
}

template <class Format>
class DirectKernel {
 public:
  using Bits = typename Format::Bits;

  DirectKernel(const Waves& waves, const WaveConstants& constants)
      : waves_(waves), constants_(constants) {}

  // Fills the band's pairs `begin` to `end - 1`. Kept out of line, so that its
  // callers' loops keep their registers.
  HWY_NOINLINE void Fill(const Position& position, const WaveBand band,
                         int begin, int end, Bits* row) const {
    for (int i = begin; i < end; i += kLanes) {
      const int pair = band.first_pair + i;
      const Split x = Argument(waves_, constants_, position, pair);
      const SinCos unit = EvaluateSinCos(constants_, pair, x, position.has_low);
      StorePairs(
          Round(unit.sine, unit.floor, x, position, pair, Phase::kSine),
          Round(unit.cosine, unit.floor, x, position, pair, Phase::kCosine),
          band, i, row);
    }
  }

 private:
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
      const Doubles size = hn::Abs(value);
      const Doubles below = JustBelow(Ceiling(constants_, x, pair, phase));
      const Bounds bounds = {
          hn::IfThenElse(is_zero_angle, size, size - error),
          hn::IfThenElse(is_zero_angle, size, hn::Min(size + error, below))};
      const Packed<Format> inner = RoundWithSignOf(value, bounds.inner);
      if (hn::AllTrue(BitsTag<Format>(),
                      hn::Eq(inner, RoundWithSignOf(value, bounds.outer)))) {
        return inner;
      }
      return Settle(value, bounds, x, position, pair, phase);
    }
  }

  static HWY_INLINE Packed<Format> RoundWithSignOf(Doubles value,
                                                   Doubles size) {
    return RoundTo<Format>(hn::Xor(size, hn::And(value, Splat(-0.0))));
  }

  HWY_NOINLINE Packed<Format> Settle(Doubles value, Bounds bounds, Split x,
                                     const Position& position, int pair,
                                     Phase phase) const {
    bounds = NarrowNearAxes(constants_,
                            Reduce(constants_, pair, x, position.has_low),
                            hn::Abs(value), bounds);
    const Packed<Format> inner_bits = RoundWithSignOf(value, bounds.inner);
    const Packed<Format> outer_bits = RoundWithSignOf(value, bounds.outer);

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

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_WAVES_DIRECT_INL_H_
