// Turns intervals around a strip of values into the values, if nothing is in
// doubt. It decides once for the strip, so that its loops have no branch.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_WAVES_STRIP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_WAVES_STRIP_INL_H_
#undef POSENC_CORE_WAVES_STRIP_INL_H_
#else
#define POSENC_CORE_WAVES_STRIP_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/simd/formats-inl.h"
#include "core/waves/waves.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// Pairs in a strip: enough to share the cost of deciding, and few to do again.
inline constexpr int kStrip = 64;

// What a vector of pairs is known to lie between.
struct Intervals {
  Doubles sine_low;
  Doubles sine_high;
  Doubles cosine_low;
  Doubles cosine_high;
};

template <class D>
HWY_INLINE bool AllZero(D d, hn::Vec<D> bits) {
  return hn::AllTrue(d, hn::Eq(bits, hn::Zero(d)));
}

// Writes `intervals(i)` as float32, in whole vectors for i up to `count`.
// Returns false if the two ends of one differ.
template <bool kInterleaved, class Estimate>
HWY_INLINE bool WriteFloats(const Estimate& intervals, int count,
                            uint32_t* sines, uint32_t* cosines) {
  // A table is seldom in the cache, and the CPU stops fetching at each page.
  constexpr int kAhead = 768;
  const BitsTag<Float32Format> d;
  auto doubt = hn::Zero(d);
  for (ptrdiff_t i = 0; i < count; i += kLanes) {
    const Intervals ends = intervals(i);
    const auto sine = RoundTo<Float32Format>(ends.sine_low);
    const auto cosine = RoundTo<Float32Format>(ends.cosine_low);
    doubt = hn::Or(
        doubt,
        hn::Or(hn::Xor(sine, RoundTo<Float32Format>(ends.sine_high)),
               hn::Xor(cosine, RoundTo<Float32Format>(ends.cosine_high))));
    if constexpr (kInterleaved) {
      hwy::Prefetch(sines + 2 * i + kAhead);
      hn::StoreInterleaved2(sine, cosine, d, sines + 2 * i);
    } else {
      hwy::Prefetch(sines + i + kAhead);
      hwy::Prefetch(cosines + i + kAhead);
      hn::StoreU(sine, d, sines + i);
      hn::StoreU(cosine, d, cosines + i);
    }
  }
  return AllZero(d, doubt);
}

// Nonzero in the lanes where the float32 in `bits` may be a tie of `Format`.
// Only through one of those does rounding twice go wrong.
template <class Format, class D>
HWY_INLINE hn::Vec<D> MayBeTie(D d, hn::Vec<D> bits) {
  if constexpr (Format::kDtype == v1::DTYPE_BFLOAT16) {
    return hn::VecFromMask(
        d, hn::Eq(hn::ShiftLeft<16>(bits), hn::Set(d, 1U << 31)));
  } else if constexpr (Format::kDtype == v1::DTYPE_FLOAT16) {
    // A subnormal's ties have even more trailing zeros than the usual 12.
    const hn::RebindToFloat<D> df;
    const auto kept =
        Format::Widen(df, Format::Narrow(df, hn::BitCast(df, bits)));
    return hn::IfThenElseZero(hn::Eq(hn::ShiftLeft<20>(bits), hn::Zero(d)),
                              hn::Xor(bits, hn::BitCast(d, kept)));
  } else {
    return hn::Zero(d);
  }
}

// Rounds `count` float32 values on to `Format`, a vector of `d` at a time.
// Returns false if one may be a tie.
template <class Format, class D>
HWY_INLINE bool NarrowVectors(D d, const uint32_t* floats, ptrdiff_t count,
                              typename Format::Bits* out) {
  const hn::RebindToFloat<D> df;
  auto doubt = hn::Zero(d);
  for (ptrdiff_t i = 0; i < count; i += hn::MaxLanes(d)) {
    const auto bits = hn::LoadU(d, floats + i);
    doubt = hn::Or(doubt, MayBeTie<Format>(d, bits));
    hn::StoreU(Format::Narrow(df, hn::BitCast(df, bits)),
               hn::Rebind<typename Format::Bits, D>(), out + i);
  }
  return AllZero(d, doubt);
}

template <class Format>
HWY_INLINE bool NarrowFloats(const uint32_t* floats, int count,
                             typename Format::Bits* out) {
  const hn::ScalableTag<uint32_t> d;
  const int whole = count - count % hn::MaxLanes(d);
  return NarrowVectors<Format>(d, floats, whole, out) &&
         NarrowVectors<Format>(hn::CappedTag<uint32_t, 1>(), floats + whole,
                               count - whole, out + whole);
}

// Fills up to kStrip of the band's pairs, `begin` to `end - 1`, of which
// `intervals(i)` bounds the vector from pair `begin + i` on. If it returns
// false, they must be filled again.
template <class Format, class Estimate>
HWY_INLINE bool FillStrip(const Estimate& intervals, const WaveBand& band,
                          int begin, int end, typename Format::Bits* row) {
  const bool interleaved = band.layout == v1::LAYOUT_INTERLEAVED;
  const int count = end - begin;
  const int cosine_count = std::min(end, band.cosines()) - begin;
  auto* const sines = row + band.SineChannel(begin);
  auto* const cosines = row + band.CosineChannel(begin);

  HWY_ALIGN std::array<uint32_t, 2 * kStrip> floats;
  uint32_t* float_sines = floats.data();
  uint32_t* float_cosines = floats.data() + kStrip;
  bool is_final = false;
  if constexpr (Format::kDtype == v1::DTYPE_FLOAT32) {
    is_final = cosine_count == count && count % kLanes == 0;
    if (is_final) {
      float_sines = sines;
      float_cosines = cosines;
    }
  }
  if (interleaved) {
    return WriteFloats<true>(intervals, count, float_sines, float_cosines) &&
           (is_final ||
            NarrowFloats<Format>(float_sines, count + cosine_count, sines));
  }
  return WriteFloats<false>(intervals, count, float_sines, float_cosines) &&
         (is_final ||
          (NarrowFloats<Format>(float_sines, count, sines) &&
           NarrowFloats<Format>(float_cosines, cosine_count, cosines)));
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_WAVES_STRIP_INL_H_
