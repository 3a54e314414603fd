#include "core/encodings/families/alibi_kernel.h"

#include <algorithm>
#include <array>

#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/targets.h"
#include "core/tensor/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/encodings/families/alibi_kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/numerics/simd/formats-inl.h"
#include "core/numerics/simd/split-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

HWY_INLINE Doubles ThroughBfloat16(Doubles value) {
  return hn::PromoteTo(
      DoubleTag(),
      Bfloat16Format::Widen(FloatTag(), RoundTo<Bfloat16Format>(value)));
}

template <class Format>
class AlibiKernel {
 public:
  using Bits = typename Format::Bits;

  explicit AlibiKernel(const AlibiSlopes& plan) : plan_(plan) {}

  void FillRow(double position, Bits* row) {
    const BitsTag<Format> d;
    Doubles distance = Splat(position + 0.0);  // Turns -0 into +0.
    if (plan_.bfloat16_steps) distance = ThroughBfloat16(distance);

    for (int head = 0; head < plan_.heads; head += kLanes) {
      const Bounded x = Product(head, distance);
      const Packed<Format> low = RoundTo<Format>(x.value - x.error);
      const Packed<Format> high = RoundTo<Format>(x.value + x.error);
      if (head + kLanes <= plan_.heads && hn::AllTrue(d, hn::Eq(low, high))) {
        hn::StoreU(low, d, row + head);
        continue;
      }
      std::array<Bits, kLanes> lows;
      std::array<Bits, kLanes> highs;
      hn::StoreU(low, d, lows.data());
      hn::StoreU(high, d, highs.data());
      for (int lane = 0; lane < std::min(kLanes, plan_.heads - head); ++lane) {
        row[head + lane] = lows[lane];
        if (lows[lane] == highs[lane]) continue;
        ++precise_values_;
        StoreElement(Format::kDtype,
                     plan_.precise(head + lane, position, Format::kDtype),
                     reinterpret_cast<std::byte*>(&row[head + lane]));
      }
    }
  }

 private:
  HWY_INLINE Bounded Product(int head, Doubles distance) const {
    const Doubles slope = LoadAt(plan_.slopes, head);
    const Doubles value = slope * distance;
    // Adding +0 turns -0 into +0.
    if (plan_.bfloat16_steps) {
      return {ThroughBfloat16(value) + Splat(0), Splat(0)};
    }
    if (Format::kDtype == v1::DTYPE_FLOAT64) return {value, Splat(0)};
    const Doubles error = hn::Abs(value) * LoadAt(plan_.errors, head);
    if (precise_values_ < kChanceDoubts) return {value, error};

    // A second double takes 2^-48 off the error. Far below the least subnormal
    // of any dtype, it does not matter that the low parts underflow.
    const Bounded size =
        RoundToOdd(Multiply({slope, LoadAt(plan_.slope_lows, head)},
                            {hn::Abs(distance), Splat(0)}),
                   error * Splat(0x1p-48));
    return {hn::Or(size.value, SignOf(distance)), size.error};
  }

  const AlibiSlopes& plan_;
  int64_t precise_values_ = 0;
};

}  // namespace

void FillAlibi(const AlibiSlopes& slopes, absl::Span<const double> positions,
               v1::Dtype dtype, std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    auto* row = reinterpret_cast<typename Format::Bits*>(out);
    AlibiKernel<Format> kernel(slopes);
    for (const double position : positions) {
      kernel.FillRow(position, row);
      row += slopes.heads;
    }
  });
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posenc {

HWY_EXPORT(FillAlibi);

void FillAlibiRows(const AlibiSlopes& slopes,
                   absl::Span<const double> positions, v1::Dtype dtype,
                   std::byte* out) {
  HWY_DYNAMIC_DISPATCH(FillAlibi)(slopes, positions, dtype, out);
}

}  // namespace posenc
#endif  // HWY_ONCE
