// Hard cases: values so near a rounding tie (halfway between two values of the
// dtype) that the direct path cannot tell which way they round.
//
// Where a wave is nearly flat or nearly straight, one spec can put row after
// row next to a tie: with amplitude 257 in bfloat16, or a scale of 2^-40. MPFR
// would take thousands of times longer than a usual value does.
//
// In the bounds, u = 2^-53, A is the amplitude and r is what is left of the
// angle after whole quarter turns, in radians.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_INL_H_
#endif

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <span>

#include "core/numerics/waves/near_tie_plan.h"
#include "core/numerics/waves/sincos-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

struct BoundedPairs {
  Bounded sine;
  Bounded cosine;
};

HWY_INLINE Split Splat(const TwoDoubles& x) {
  return {Splat(x[0]), Splat(x[1])};
}

// What is left of an angle after whole quarter turns.
struct Leftover {
  HWY_INLINE explicit Leftover(const ReducedAngle& angle)
      : turns(ExactSum(angle.high, angle.low)) {
    const Split sum = ExactSum(turns.high, angle.tail);
    sign = SignOf(sum.high);
    turns = Magnitude({sum.high, turns.low + sum.low});
    // Below this every sine rounds to zero and every cosine is just under 1,
    // and the square would underflow. Only a zero angle has no floor.
    turns.high = hn::IfThenElseZero(hn::Gt(angle.floor, Splat(0)),
                                    hn::Max(turns.high, Splat(0x1p-322)));
    is_whole_angle = hn::Lt(angle.floor, Splat(0x1p-155));
    floor = hn::IfThenZeroElse(is_whole_angle, angle.floor);
  }

  // The error in cos r that the angle's absolute error, `floor`, can cause.
  HWY_INLINE Doubles FloorAtPeak() const {
    return floor * hn::MulAdd(turns.high, Splat(2 * std::numbers::pi), floor);
  }

  Doubles sign;
  Split turns;  // In magnitude. Its low part is under 2 u, but for the floor.

  // Under 1/32 of a turn. The floor is then too small a part of r to count.
  hn::Mask<DoubleTag> is_whole_angle;
  Doubles floor;
};

// A x the sine and cosine of the angle, from |A sin r| and |A cos r|.
HWY_INLINE BoundedPairs Orient(const WaveConstants& constants,
                               const ReducedAngle& angle, const Leftover& rest,
                               Bounded sine, Bounded cosine) {
  sine.value = hn::Xor(sine.value, rest.sign);
  const Quadrant quadrant(angle.shifted);
  const auto with_sign = [&](Bounded x, Doubles sign) HWY_ATTR {
    sign = hn::Xor(sign, SignOf(Splat(constants.amplitude)));
    // Adding +0 turns -0 into +0.
    return Bounded{hn::Xor(x.value, sign) + Splat(0), x.error};
  };
  return {
      with_sign(Select(quadrant.is_odd, cosine, sine), quadrant.sine_sign),
      with_sign(Select(quadrant.is_odd, sine, cosine), quadrant.cosine_sign)};
}

// With r = 2 pi y, the series in y^2 of 1 - cos r (`power` 0) or of
// 1 - sin r / r (`power` 1), over y^2. Each coefficient is within 3 u.
template <int kTerms>
constexpr std::array<double, kTerms> FallInTurns(int power) {
  const auto whole = TaylorInTurns<kTerms + 1>(power);
  std::array<double, kTerms> fall;
  for (int i = 0; i < kTerms; ++i) fall[i] = -whole[i + 1] / whole[0];
  return fall;
}

// A sine's "bend" is how far it lies below its tangent at 0, and a cosine's is
// how far it lies below its peak. A "fall" is a bend relative to that tangent
// or peak: 1 - sin r / r, and 1 - cos r.
struct Falls {
  Doubles sine;
  Doubles cosine;
};

HWY_INLINE Falls FallsOf(const ReducedAngle& angle) {
  constexpr auto kSine = FallInTurns<8>(1);
  constexpr auto kCosine = FallInTurns<8>(0);
  const Doubles y = Leftover(angle).turns.high;
  const Doubles z = y * y;
  return {z * Horner(kSine, z), z * Horner(kCosine, z)};
}

// The square of the turns is within 5 u. A bend's series, products and sums add
// 12 u.
inline constexpr double kBendError = 32 * 0x1p-53;

// |A cos r| as |A| less its bend.
HWY_INLINE Bounded BelowPeak(const WaveConstants& constants, Doubles fall,
                             Doubles floor) {
  const Split peak = Splat(constants.peak);
  const Doubles bend = peak.high * fall;
  return RoundToOdd(
      OrderedSum(peak.high, peak.low - bend),
      hn::MulAdd(bend, Splat(kBendError),
                 hn::MulAdd(peak.high, floor, Splat(constants.peak_error))));
}

// |A sin r| as its tangent, `slope` x `distance`, less its bend. The product's
// small terms, with their factors' own errors and their sums, lose 9 u of their
// size.
HWY_INLINE Bounded BelowTangent(const WaveConstants& constants, Split slope,
                                Split distance, Doubles fall, Doubles floor) {
  const Split tangent = ExactProduct(slope.high, distance.high);
  const Doubles by_slope = slope.low * distance.high;
  const Doubles by_distance = slope.high * distance.low;
  const Doubles small_terms =
      hn::Abs(tangent.low) + (hn::Abs(by_slope) + hn::Abs(by_distance));
  // Anything less rounds to zero, and its bend would underflow, which is slow.
  const Doubles size =
      hn::IfThenElseZero(hn::Gt(tangent.high, Splat(0x1p-300)), tangent.high);
  const Doubles bend = size * fall;
  const Doubles error =
      hn::MulAdd(small_terms, Splat(16 * 0x1p-53),
                 hn::MulAdd(size, Splat(constants.slope_error),
                            floor * Splat(constants.peak[0])));
  return RoundToOdd(
      OrderedSum(tangent.high, (tangent.low + (by_slope + by_distance)) - bend),
      hn::MulAdd(bend, Splat(kBendError), error));
}

// The careful path, for the pairs from `pair` on. A value is a double plus
// small terms, and its error is relative to those. So the less a wave bends,
// the nearer to a tie it can come.
HWY_INLINE BoundedPairs EvaluateCarefully(const WaveConstants& constants,
                                          size_t pair,
                                          const ReducedAngle& angle,
                                          const Falls& falls) {
  const Leftover rest(angle);
  // An angle that needed no reduction can be used in radians, without pi. Its
  // tangent is then exact if the slope is a short fraction.
  const Split slope = Select(rest.is_whole_angle,
                             Split{LoadAt(constants.slope_high, pair),
                                   LoadAt(constants.slope_low, pair)},
                             Splat(constants.turn_slope));
  Split whole = Magnitude({angle.x_high, angle.x_low});
  if (constants.has_divisors) {
    whole = Divide(whole, LoadAt(constants.slope_divisors, pair));
  }
  const Split distance = Select(rest.is_whole_angle, whole, rest.turns);
  return Orient(
      constants, angle, rest,
      BelowTangent(constants, slope, distance, falls.sine, rest.floor),
      BelowPeak(constants, falls.cosine, rest.FloorAtPeak()));
}

// The fine path: full Taylor series in double-double arithmetic, to 256 u^2 of
// a sine or of a cosine's bend. The square of the turns is within 20 u^2, a
// series loses 25 u^2, and the last two products 25 u^2.
HWY_INLINE BoundedPairs EvaluateFinely(const WaveConstants& constants,
                                       const ReducedAngle& angle) {
  const Leftover rest(angle);
  const Split z = Multiply(rest.turns, rest.turns);
  Split sine = {Splat(0), Splat(0)};
  Split bend = sine;
  // The last six terms are under u of the first, so doubles do for those.
  const std::span series = FineSeries();
  for (const FineTerm& term : series.first(6)) {
    sine.high = hn::MulAdd(sine.high, z.high, Splat(term.sine[0]));
    bend.high = hn::MulAdd(bend.high, z.high, Splat(term.fall[0]));
  }
  for (const FineTerm& term : series.subspan(6)) {
    sine = Add(Splat(term.sine), Multiply(sine, z));
    bend = Add(Splat(term.fall), Multiply(bend, z));
  }
  const Split peak = Splat(constants.peak);
  sine = Multiply(peak, Multiply(sine, rest.turns));
  bend = Multiply(peak, Multiply(bend, z));

  const Doubles relative_error = Splat(0x1p-98);
  const Doubles sine_error =
      hn::MulAdd(sine.high, relative_error, peak.high * rest.floor);
  // The sums of the small terms lose 2 u of their size.
  const Split lowered = OrderedSum(peak.high, hn::Neg(bend.high));
  const Split cosine =
      OrderedSum(lowered.high, lowered.low + (peak.low - bend.low));
  const Doubles cosine_error =
      hn::MulAdd(bend.high, relative_error, peak.high * rest.FloorAtPeak()) +
      hn::MulAdd(hn::Abs(lowered.low), Splat(0x1p-52),
                 Splat(constants.peak_error));
  return Orient(constants, angle, rest, RoundToOdd(sine, sine_error),
                RoundToOdd(cosine, cosine_error));
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_INL_H_
