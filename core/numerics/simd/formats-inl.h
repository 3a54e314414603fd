// Vector conversions between the floating-point dtypes, with the same result on
// every target. Highway's own are not enough: depending on the target and the
// version they truncate, or saturate where they should overflow.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_SIMD_FORMATS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_SIMD_FORMATS_INL_H_
#undef POSENC_CORE_NUMERICS_SIMD_FORMATS_INL_H_
#else
#define POSENC_CORE_NUMERICS_SIMD_FORMATS_INL_H_
#endif

#include <cstdint>
#include <vector>

#include "core/numerics/simd/dispatch.h"
#include "hwy/highway.h"
#include "posenc/v1/tensor.pb.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A full vector of doubles, and as many floats.
using DoubleTag = hn::ScalableTag<double>;
using FloatTag = hn::Rebind<float, DoubleTag>;
using Doubles = hn::Vec<DoubleTag>;
using Floats = hn::Vec<FloatTag>;
inline constexpr int kLanes = hn::MaxLanes(DoubleTag());
static_assert(kLanes <= kMaxLanes);

// A format says how a dtype is stored. `Bits` is an integer of its size, and
// `Number` the type that its arithmetic is done in. Narrow() rounds Numbers to
// it (nearest, ties to even), and Widen() is exact. `d` is a tag of Numbers.

template <typename T, v1::Dtype dtype>
struct NativeFormat {
  using Bits = hwy::MakeUnsigned<T>;
  using Number = T;
  static constexpr v1::Dtype kDtype = dtype;

  template <class D>
  static HWY_INLINE auto Narrow(D /*d*/, hn::Vec<D> value) {
    return hn::BitCast(hn::Rebind<Bits, D>(), value);
  }

  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Widen(D d, V bits) {
    return hn::BitCast(d, bits);
  }
};

using Float32Format = NativeFormat<float, v1::DTYPE_FLOAT32>;
using Float64Format = NativeFormat<double, v1::DTYPE_FLOAT64>;

struct Bfloat16Format {
  using Bits = uint16_t;
  using Number = float;
  static constexpr v1::Dtype kDtype = v1::DTYPE_BFLOAT16;

  // The upper half of each lane is the rounded value. A NaN must have its low
  // 16 bits clear, as all do that come from Widen() or from arithmetic on its
  // results.
  template <class D>
  static HWY_INLINE auto RoundUpperHalves(D /*d*/, hn::Vec<D> value) {
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, value);
    const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    return hn::Add(hn::Add(bits, hn::Set(du, 0x7FFF)), is_odd);
  }

  template <class V>
  static HWY_INLINE auto UpperHalves(V bits) {
    using D = hn::DFromV<V>;
    return hn::DemoteTo(
        hn::Rebind<Bits, D>(),
        hn::BitCast(hn::RebindToSigned<D>(), hn::ShiftRight<16>(bits)));
  }

  template <class D>
  static HWY_INLINE auto Narrow(D d, hn::Vec<D> value) {
    return UpperHalves(RoundUpperHalves(d, value));
  }

  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Widen(D d, V bits) {
    return hn::BitCast(
        d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  }
};

struct Float16Format {
  using Bits = uint16_t;
  using Number = float;
  static constexpr v1::Dtype kDtype = v1::DTYPE_FLOAT16;

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  // Here Highway's conversions are the F16C instructions, which are right.
  template <class D>
  static HWY_INLINE auto Narrow(D /*d*/, hn::Vec<D> value) {
    return hn::BitCast(hn::Rebind<Bits, D>(),
                       hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), value));
  }

  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Widen(D d, V bits) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  }
#else
  template <class D>
  static HWY_INLINE auto Narrow(D d, hn::Vec<D> value) {
    const hn::RebindToSigned<D> di;
    const auto bits = hn::BitCast(di, value);
    const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFFFFFF));
    const auto capped =
        hn::Min(magnitude, hn::BitCast(di, hn::Set(d, 0x1p16F)));
    // Adding 2^13 times the value's power of two makes the adder do the
    // rounding, and leaves the 11-bit significand in the lowest bits.
    const auto smallest_normal = hn::BitCast(di, hn::Set(d, 0x1p-14F));
    const auto power =
        hn::Max(hn::And(capped, hn::Set(di, 0x7F800000)), smallest_normal);
    const auto shifter = hn::Add(power, hn::Set(di, 13 << 23));
    const auto sum = hn::Add(hn::BitCast(d, capped), hn::BitCast(d, shifter));
    const auto finite =
        hn::Add(hn::Sub(hn::BitCast(di, sum), shifter),
                hn::ShiftRight<13>(hn::Sub(power, smallest_normal)));
    const auto is_nan = hn::Gt(magnitude, hn::Set(di, 0x7F800000));
    const auto sign = hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 0x8000));
    return hn::DemoteTo(
        hn::Rebind<Bits, D>(),
        hn::Or(sign, hn::IfThenElse(is_nan, hn::Set(di, 0x7E00), finite)));
  }

  template <class D, class V>
  static HWY_INLINE hn::Vec<D> Widen(D d, V bits) {
    const hn::RebindToSigned<D> di;
    const auto wide = hn::PromoteTo(di, bits);
    const auto magnitude = hn::And(wide, hn::Set(di, 0x7FFF));
    const auto moved = hn::ShiftLeft<13>(magnitude);
    const auto normal =
        hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x7C00)),
                       hn::Add(moved, hn::Set(di, (127 - 15) << 23)),
                       hn::Or(moved, hn::Set(di, 0x7F800000)));
    const auto subnormal = hn::BitCast(
        di, hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F)));
    const auto sign = hn::ShiftLeft<16>(hn::Xor(wide, magnitude));
    return hn::BitCast(
        d, hn::Or(sign, hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x0400)),
                                       subnormal, normal)));
  }
#endif
};

// Calls `function` with the format of the floating-point `dtype`.
template <class Function>
HWY_INLINE void WithFormat(v1::Dtype dtype, const Function& function) {
  switch (dtype) {
    case v1::DTYPE_FLOAT16:
      return function(Float16Format());
    case v1::DTYPE_BFLOAT16:
      return function(Bfloat16Format());
    case v1::DTYPE_FLOAT64:
      return function(Float64Format());
    default:
      return function(Float32Format());
  }
}

// As many values of a format as there are lanes in Doubles.
template <class Format>
using BitsTag = hn::Rebind<typename Format::Bits, DoubleTag>;
template <class Format>
using Packed = hn::Vec<BitsTag<Format>>;

HWY_INLINE Doubles Splat(double value) { return hn::Set(DoubleTag(), value); }

HWY_INLINE Doubles LoadAt(const std::vector<double>& list, size_t index) {
  return hn::LoadU(DoubleTag(), list.data() + index);
}

HWY_INLINE Floats ToFloats(Doubles value) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(FloatTag(), static_cast<float>(hn::GetLane(value)));
#else
  return hn::DemoteTo(FloatTag(), value);
#endif
}

// Rounds doubles to `Format` once.
template <class Format>
HWY_INLINE Packed<Format> RoundTo(Doubles value) {
  const hn::RebindToUnsigned<DoubleTag> du;
  const auto bits = hn::BitCast(du, value);
  if constexpr (sizeof(typename Format::Bits) == 8) {
    return bits;
  } else if constexpr (sizeof(typename Format::Bits) == 4) {
    return Format::Narrow(FloatTag(), ToFloats(value));
  } else {
    // Going through float32 would round twice, which can create a false tie. So
    // round to odd at 13 bits, by truncating and setting the last bit if
    // anything was lost: that is exact in float32, and on the same side of
    // every 16-bit tie.
    const auto cut = hn::Set(du, (uint64_t{1} << 40) - 1);
    const auto sticky = hn::Add(hn::And(bits, cut), cut);
    const auto odd = hn::AndNot(cut, hn::Or(bits, sticky));
    return Format::Narrow(FloatTag(), ToFloats(hn::BitCast(DoubleTag(), odd)));
  }
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_SIMD_FORMATS_INL_H_
