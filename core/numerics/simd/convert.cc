#include "core/numerics/simd/convert.h"

#include "core/numerics/simd/targets.h"
#include "core/tensor/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/simd/convert.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/numerics/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

template <class Format>
HWY_INLINE Doubles LoadAsDoubles(const typename Format::Bits* values) {
  const Packed<Format> bits = hn::LoadU(BitsTag<Format>(), values);
  if constexpr (Format::kDtype == v1::DTYPE_FLOAT64) {
    return Format::Widen(DoubleTag(), bits);
  } else {
    return hn::PromoteTo(DoubleTag(), Format::Widen(FloatTag(), bits));
  }
}

template <class From, class To>
void ConvertAll(ByteSpan values, std::byte* out) {
  const auto* in = reinterpret_cast<const typename From::Bits*>(values.data());
  auto* result = reinterpret_cast<typename To::Bits*>(out);
  const size_t count = values.size() / sizeof(*in);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(RoundTo<To>(LoadAsDoubles<From>(in + i)), BitsTag<To>(),
               result + i);
  }
  for (; i < count; ++i) {
    StoreElement(To::kDtype,
                 ElementAsDouble(From::kDtype, &values[i * sizeof(*in)]),
                 out + i * sizeof(*result));
  }
}

template <class From>
void ConvertFrom(ByteSpan values, v1::Dtype to, std::byte* out) {
  WithFormat(to,
             [&]<class To>(To) HWY_ATTR { ConvertAll<From, To>(values, out); });
}

}  // namespace

void Convert(ByteSpan values, v1::Dtype from, v1::Dtype to, std::byte* out) {
  WithFormat(from, [&]<class From>(From)
                       HWY_ATTR { ConvertFrom<From>(values, to, out); });
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posenc {

HWY_EXPORT(Convert);

void ConvertValues(ByteSpan values, v1::Dtype from, v1::Dtype to,
                   std::byte* out) {
  HWY_DYNAMIC_DISPATCH(Convert)(values, from, to, out);
}

}  // namespace posenc
#endif  // HWY_ONCE
