// Rounding a value that the direct path leaves in doubt, short of MPFR.
//
// A chance doubt is rare, and MPFR can have it. But near a multiple of a
// quarter turn a wave is nearly flat or nearly straight, so one spec can put
// row after row next to a tie: with amplitude 257 in bfloat16, or a scale of
// 2^-40. These two tests settle such values.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_WAVES_NEAR_TIE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_WAVES_NEAR_TIE_INL_H_
#undef POSENC_CORE_WAVES_NEAR_TIE_INL_H_
#else
#define POSENC_CORE_WAVES_NEAR_TIE_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "core/waves/sincos-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// Doubles that a magnitude lies between, or that round as such bounds would.
struct Bounds {
  Doubles inner;
  Doubles outer;
};

// The odd double at or just below `x`, which is positive. It is no tie, and
// rounds as everything between it and `x` does.
HWY_INLINE Doubles JustBelow(Doubles x) {
  const hn::RebindToUnsigned<DoubleTag> du;
  const auto one = hn::Set(du, 1);
  return hn::BitCast(DoubleTag(),
                     hn::Or(hn::Sub(hn::BitCast(du, x), one), one));
}

HWY_INLINE Doubles JustAbove(Doubles x) {
  const hn::RebindToUnsigned<DoubleTag> du;
  return hn::BitCast(DoubleTag(), hn::Or(hn::BitCast(du, x), hn::Set(du, 1)));
}

// What the magnitude of a value stays under, unless its angle is zero: |A|, and
// for a sine also |A x angle|, if that product can be had exactly. It settles a
// value whose limit is a tie, however near it comes.
HWY_INLINE Doubles Ceiling(const WaveConstants& constants, Split x, int pair,
                           Phase phase) {
  const Doubles amplitude = Splat(std::abs(constants.amplitude));
  if (phase == Phase::kCosine) return amplitude;
  const hn::RebindToUnsigned<DoubleTag> du;
  const auto is_short = hn::And(
      hn::RebindMask(DoubleTag(),
                     hn::Eq(hn::ShiftLeft<64 - 26>(hn::BitCast(du, x.high)),
                            hn::Zero(du))),
      hn::Eq(x.low, Splat(0)));
  const Doubles tangent =
      hn::Abs(x.high) * LoadAt(constants.slope_limits, pair);
  return hn::IfThenElse(is_short, hn::Min(amplitude, tangent), amplitude);
}

// Narrows `bounds` in the lanes whose angle is within r = 2^-17 radians of a
// quarter turn. It settles a value whose limit is a near miss of a tie.
//
// There the magnitude is |A| (1 - r^2 / 2) at a peak and |A| r (1 - r^2 / 6) at
// a zero, but for 2^-37 of the term in r^2. In pairs of doubles, the product
// before the bracket is right to 2^-101, plus the reduction's floor.
HWY_INLINE Bounds NarrowNearAxes(const WaveConstants& constants,
                                 const ReducedAngle& angle, Doubles size,
                                 Bounds bounds) {
  const Split partial = ExactSum(angle.rest.high, angle.rest.low);
  const Split y = ExactSum(partial.high, angle.tail);
  const Doubles turns = hn::Abs(y.high);
  const Doubles turns_low =
      hn::Xor(partial.low + y.low, hn::And(y.high, Splat(-0.0)));
  const Doubles r = turns * Splat(2 * std::numbers::pi);

  const Doubles amplitude = Splat(std::abs(constants.amplitude));
  const auto at_peak = hn::Gt(size + size, amplitude);
  const Doubles slope = Splat(constants.turn_slope[0]);
  const Split line = ExactProduct(slope, turns);
  const Doubles line_low =
      hn::MulAdd(slope, turns_low,
                 hn::MulAdd(Splat(constants.turn_slope[1]), turns, line.low));
  const Doubles high = hn::IfThenElse(at_peak, amplitude, line.high);
  const Doubles bend =
      high * r * r * hn::IfThenElse(at_peak, Splat(1.0 / 2), Splat(1.0 / 6));
  const Doubles low =
      hn::IfThenElse(at_peak, Splat(constants.peak_low), line_low) - bend;
  const Doubles error =
      hn::MulAdd(high, Splat(0x1p-99),
                 hn::MulAdd(bend, Splat(0x1p-36), amplitude * angle.floor));

  const auto to_odd = [](Split sum) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(sum.low, Splat(0)), JustBelow(sum.high),
                          JustAbove(sum.high));
  };
  // A zero angle has no floor, and its bounds are exact already.
  const auto applies =
      hn::And(hn::And(hn::Lt(r, Splat(0x1p-17)), hn::Gt(angle.floor, Splat(0))),
              hn::Lt(error + error, high));
  const Doubles inner = to_odd(ExactSum(high, low - error));
  const Doubles outer = to_odd(ExactSum(high, low + error));
  return {hn::IfThenElse(applies, hn::Max(bounds.inner, inner), bounds.inner),
          hn::IfThenElse(applies, hn::Min(bounds.outer, outer), bounds.outer)};
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_WAVES_NEAR_TIE_INL_H_
