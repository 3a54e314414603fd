// Double-double arithmetic: numbers that are the sum of two doubles.
//
// In the bounds, u = 2^-53. They hold with or without fused multiply-add.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_SIMD_SPLIT_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_SIMD_SPLIT_INL_H_
#undef POSENC_CORE_NUMERICS_SIMD_SPLIT_INL_H_
#else
#define POSENC_CORE_NUMERICS_SIMD_SPLIT_INL_H_
#endif

#include "core/numerics/simd/formats-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// A number that is exactly high + low, where |low| <= u |high|.
struct Split {
  Doubles high;
  Doubles low;
};

// Knuth's two-sum.
HWY_INLINE Split ExactSum(Doubles a, Doubles b) {
  const Doubles sum = a + b;
  const Doubles from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

HWY_INLINE Split ExactProduct(Doubles a, Doubles b) {
  const Doubles product = a * b;
#if HWY_NATIVE_FMA
  return {product, hn::MulSub(a, b, product)};
#else
  // Dekker's product: halves of 26 bits multiply exactly.
  const Doubles a_scaled = a * Splat(0x1p27 + 1);
  const Doubles b_scaled = b * Splat(0x1p27 + 1);
  const Doubles a1 = a_scaled - (a_scaled - a);
  const Doubles b1 = b_scaled - (b_scaled - b);
  const Doubles a2 = a - a1;
  const Doubles b2 = b - b1;
  return {product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2};
#endif
}

// Just the sign bit.
HWY_INLINE Doubles SignOf(Doubles x) { return hn::And(x, Splat(-0.0)); }

HWY_INLINE Split Magnitude(Split x) {
  return {hn::Abs(x.high), hn::Xor(x.low, SignOf(x.high))};
}

HWY_INLINE Split Select(hn::Mask<DoubleTag> mask, Split yes, Split no) {
  return {hn::IfThenElse(mask, yes.high, no.high),
          hn::IfThenElse(mask, yes.low, no.low)};
}

// Fast two-sum: as ExactSum(), where |large| >= |small|.
HWY_INLINE Split OrderedSum(Doubles large, Doubles small) {
  const Doubles sum = large + small;
  return {sum, small - (sum - large)};
}

// The relative error is at most 8 u^2.
HWY_INLINE Split Multiply(Split a, Split b) {
  const Split product = ExactProduct(a.high, b.high);
  return OrderedSum(product.high,
                    product.low + hn::MulAdd(a.high, b.low, a.low * b.high));
}

// Within 3 u^2 of |large| + |small|, where |large| >= 2 |small|.
HWY_INLINE Split Add(Split large, Split small) {
  const Split sum = OrderedSum(large.high, small.high);
  return OrderedSum(sum.high, sum.low + (large.low + small.low));
}

// The low part has a relative error of at most 3 u, and may be as large as 2 u
// of the high part. It is zero if the quotient is a double.
HWY_INLINE Split Divide(Split x, Doubles divisor) {
  const Doubles quotient = x.high / divisor;
  const Split back = ExactProduct(quotient, divisor);
  const Doubles rest = ((x.high - back.high) - back.low) + x.low;
  return {quotient, rest * (Splat(1) / divisor)};
}

// An estimate and its error bound. The true value rounds to the same result as
// some number within `error` of `value`.
struct Bounded {
  Doubles value;
  Doubles error;
};

HWY_INLINE Bounded Select(hn::Mask<DoubleTag> mask, Bounded yes, Bounded no) {
  return {hn::IfThenElse(mask, yes.value, no.value),
          hn::IfThenElse(mask, yes.error, no.error)};
}

// Bounds a non-negative value that is within `error` of `x`. If the value is
// known to lie between two adjacent doubles, returns the odd one with no error.
// An odd double is never a tie in a narrower dtype, so it rounds as the value
// does.
HWY_INLINE Bounded RoundToOdd(Split x, Doubles error) {
  const hn::RebindToUnsigned<DoubleTag> du;
  const auto minus_one_if_below =
      hn::BitCast(du, hn::VecFromMask(DoubleTag(), hn::Lt(x.low, Splat(0))));
  const Doubles odd = hn::BitCast(
      DoubleTag(), hn::Or(hn::Add(hn::BitCast(du, x.high), minus_one_if_below),
                          hn::Set(du, 1)));
  const auto is_known = hn::Gt(hn::Abs(x.low), error);
  const Doubles slack = hn::IfThenElseZero(
      hn::Gt(error, Splat(0)), hn::MulAdd(x.high, Splat(0x1p-51), error));
  return Select(is_known, Bounded{odd, Splat(0)}, Bounded{x.high, slack});
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_SIMD_SPLIT_INL_H_
