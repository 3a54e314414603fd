// The sine and cosine of position x frequency, to nearly full relative accuracy
// however large the product, and however near a zero of either.
//
// In the bounds, u = 2^-53 and T is the true angle in turns. They hold with or
// without fused multiply-add.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_SINCOS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_SINCOS_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_SINCOS_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_SINCOS_INL_H_
#endif

#include <array>
#include <numbers>

#include "core/numerics/simd/formats-inl.h"
#include "core/numerics/simd/split-inl.h"
#include "core/numerics/waves/wave_kernel.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// Exact.
HWY_INLINE Doubles DropWholeTurns(Doubles turns) {
  return turns - hn::Round(turns);
}

// The first kTerms Taylor coefficients of sin(2 pi y) (from `power` 1) or of
// cos(2 pi y) (from `power` 0), each within 1.01 u.
template <int kTerms>
constexpr std::array<double, kTerms> TaylorInTurns(int power) {
  constexpr long double kTurn = 2 * std::numbers::pi_v<long double>;
  std::array<double, kTerms> coefficients;
  long double coefficient = power == 0 ? 1 : kTurn;
  for (int i = 0; i < kTerms; ++i, power += 2) {
    coefficients[i] = static_cast<double>(coefficient);
    coefficient *= -kTurn * kTurn / ((power + 1) * (power + 2));
  }
  return coefficients;
}

template <size_t kTerms>
HWY_INLINE Doubles Horner(const std::array<double, kTerms>& coefficients,
                          Doubles z) {
  Doubles sum = Splat(coefficients.back());
#pragma GCC unroll 16
  for (size_t i = 2; i <= kTerms; ++i) {
    sum = hn::MulAdd(sum, z, Splat(coefficients[kTerms - i]));
  }
  return sum;
}

// Each of `sine` and `cosine` has a relative error of at most 7 u, plus an
// absolute error of at most `floor`.
struct SinCos {
  Doubles sine;
  Doubles cosine;
  Doubles floor;  // 2^-150 |T|, and so zero only if the angle is.
};

// Adding this rounds to a whole number of quarter turns, and leaves that number
// in the lowest bits.
inline constexpr double kShifter = 0x1.8p50;

// An angle as whole quarter turns and a remainder, in turns, of about 1/8 at
// most.
struct ReducedAngle {
  HWY_INLINE Doubles Rest() const { return (high + low) + tail; }

  Doubles shifted;  // The quarter turns, plus kShifter.
  Doubles high;     // The rest is the sum of these three.
  Doubles low;
  Doubles tail;
  Doubles floor;   // As in SinCos.
  Doubles x_high;  // What the frequency was multiplied by.
  Doubles x_low;
};

// Reduces the angles of the vector of pairs from `pair` on. Needs |T| <= 2^82,
// and x.low to be zero unless `has_low`.
HWY_INLINE ReducedAngle Reduce(const WaveConstants& constants, size_t pair,
                               Split x, bool has_low) {
  // The product of x and the three-part frequency is spread over
  // `first` (about T), `second` (3 u T at most) and `tail` (9 u^2 T at most).
  // Only the tail is rounded: five sums and two products lose 47 u^3 T, and the
  // term left out and the frequency's own error lose 2 u^3 T more.
  const Doubles high = LoadAt(constants.turns_high, pair);
  const Doubles middle = LoadAt(constants.turns_middle, pair);
  const Split first = ExactProduct(x.high, high);
  const Split by_middle = ExactProduct(x.high, middle);
  Split second = ExactSum(first.low, by_middle.high);
  Doubles tail =
      second.low +
      hn::MulAdd(x.high, LoadAt(constants.turns_low, pair), by_middle.low);
  if (has_low) {
    const Split by_low = ExactProduct(x.low, high);
    second = ExactSum(second.high, by_low.high);
    tail = tail + (second.low + hn::MulAdd(x.low, middle, by_low.low));
  }
  const Split turns =
      ExactSum(DropWholeTurns(first.high), DropWholeTurns(second.high));

  // Taking the quarter turns off is exact, so any cancellation comes before the
  // last two sums. Those lose 2 u of the rest, plus 9 u^3 T; all the absolute
  // errors together are 58 u^3 T x 2 pi < 2^-150 T radians.
  const Doubles shifted = turns.high + Splat(kShifter);
  return {.shifted = shifted,
          .high = turns.high - (shifted - Splat(kShifter)),
          .low = turns.low,
          .tail = tail,
          .floor = hn::Abs(first.high) * Splat(0x1p-150),
          .x_high = x.high,
          .x_low = x.low};
}

// What the quarter turns in `shifted` do: each maps (sin, cos) to (cos, -sin).
struct Quadrant {
  HWY_INLINE explicit Quadrant(Doubles shifted) {
    const hn::RebindToUnsigned<DoubleTag> du;
    const auto count = hn::BitCast(du, shifted);
    is_odd = hn::RebindMask(DoubleTag(), hn::TestBit(count, hn::Set(du, 1)));
    sine_sign = SignOf(hn::BitCast(DoubleTag(), hn::ShiftLeft<62>(count)));
    cosine_sign =
        hn::Xor(sine_sign, hn::BitCast(DoubleTag(), hn::ShiftLeft<63>(count)));
  }

  hn::Mask<DoubleTag> is_odd;
  Doubles sine_sign;
  Doubles cosine_sign;
};

// The sine and cosine of `y` turns more than the quarter turns in `shifted`.
template <int kSineTerms, int kCosineTerms>
HWY_INLINE SinCos SinCosOfTurns(Doubles shifted, Doubles y, Doubles floor) {
  constexpr auto kSine = TaylorInTurns<kSineTerms>(1);
  constexpr auto kCosine = TaylorInTurns<kCosineTerms>(0);
  const Doubles z = y * y;
  const Doubles sine = y * Horner(kSine, z);
  const Doubles cosine = Horner(kCosine, z);
  const Quadrant quadrant(shifted);
  return {
      .sine = hn::Xor(hn::IfThenElse(quadrant.is_odd, cosine, sine),
                      quadrant.sine_sign),
      .cosine = hn::Xor(hn::IfThenElse(quadrant.is_odd, sine, cosine),
                        quadrant.cosine_sign),
      .floor = floor,
  };
}

HWY_INLINE SinCos EvaluateSinCos(const ReducedAngle& angle) {
  // Polynomials, for a rest y of at most 1/8 + 2^-20. All but the first term of
  // each is computed to 4.5 u, and is at most 0.12 of the sine and 0.42 of the
  // cosine.
  //   sine:   0.6 u from those terms, 1.2 u from the first, 2 u from the last
  //           sum and product, 0.6 u of truncation and 2 u from y: 6.4 u.
  //   cosine: 1.9 u from those terms, 1 u from the last sum, 0.1 u of
  //           truncation and 1.6 u from y: 4.6 u.
  return SinCosOfTurns<8, 9>(angle.shifted, angle.Rest(), angle.floor);
}

inline constexpr double kMaxRoughRadians = 0x1p33;

struct RoughAngle {
  Doubles shifted;
  Doubles rest;
};

// A cheaper range reduction. Its error is 2^-52, for angles up to
// kMaxRoughRadians.
HWY_INLINE RoughAngle ReduceRoughly(const WaveConstants& constants, size_t pair,
                                    Split x) {
  const Doubles high = LoadAt(constants.turns_high, pair);
  const Split turns = ExactProduct(x.high, high);
  const Doubles tail = hn::MulAdd(x.high, LoadAt(constants.turns_middle, pair),
                                  hn::MulAdd(x.low, high, turns.low));
  const Doubles shifted = turns.high + Splat(kShifter);
  return {shifted, (turns.high - (shifted - Splat(kShifter))) + tail};
}

// Half the cost of EvaluateSinCos(). Each value is within 2^-41 of the true
// one, and `floor` is not used. The series are cut off at 2^-41.2, and their
// roundings lose 2^-50.
HWY_INLINE SinCos RoughSinCos(const RoughAngle& angle) {
  return SinCosOfTurns<7, 7>(angle.shifted, angle.rest, Splat(0));
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_SINCOS_INL_H_
