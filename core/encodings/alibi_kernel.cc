#include "core/encodings/alibi_kernel.h"

#include <algorithm>
#include <array>

#include "core/simd/targets.h"
#include "core/tensor/dtype.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/encodings/alibi_kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

HWY_INLINE Doubles ThroughBfloat16(Doubles value) {
  return hn::PromoteTo(
      DoubleTag(),
      Bfloat16Format::Widen(FloatTag(), RoundTo<Bfloat16Format>(value)));
}

template <class Format>
void FillRow(const AlibiSlopes& plan, double position,
             typename Format::Bits* row) {
  const BitsTag<Format> d;
  Doubles distance = Splat(position + 0.0);  // Turns -0 into +0.
  if (plan.bfloat16_steps) distance = ThroughBfloat16(distance);

  for (int head = 0; head < plan.heads; head += kLanes) {
    Doubles value = LoadAt(plan.slopes, head) * distance;
    if (plan.bfloat16_steps) value = ThroughBfloat16(value);
    const Doubles error = Format::kDtype == v1::DTYPE_FLOAT64
                              ? Splat(0)
                              : LoadAt(plan.errors, head);
    const Packed<Format> inner = RoundTo<Format>(value * (Splat(1) - error));
    const Packed<Format> outer = RoundTo<Format>(value * (Splat(1) + error));
    if (head + kLanes <= plan.heads && hn::AllTrue(d, hn::Eq(inner, outer))) {
      hn::StoreU(inner, d, row + head);
      continue;
    }
    std::array<typename Format::Bits, kLanes> inners;
    std::array<typename Format::Bits, kLanes> outers;
    hn::StoreU(inner, d, inners.data());
    hn::StoreU(outer, d, outers.data());
    for (int lane = 0; lane < std::min(kLanes, plan.heads - head); ++lane) {
      row[head + lane] = inners[lane];
      if (inners[lane] == outers[lane]) continue;
      StoreElement(Format::kDtype,
                   plan.precise(head + lane, position, Format::kDtype),
                   reinterpret_cast<std::byte*>(&row[head + lane]));
    }
  }
}

}  // namespace

void FillAlibi(const AlibiSlopes& slopes, absl::Span<const double> positions,
               v1::Dtype dtype, std::byte* out) {
  WithFormat(dtype, [&]<class Format>(Format) HWY_ATTR {
    auto* row = reinterpret_cast<typename Format::Bits*>(out);
    for (const double position : positions) {
      FillRow<Format>(slopes, position, row);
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
