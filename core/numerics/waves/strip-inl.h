// Rounds the estimates of a strip (up to kStrip consecutive pairs of one row),
// and says whether every rounding is certain. It checks once for the whole
// strip, so that its loops have no branch.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_STRIP_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_STRIP_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_STRIP_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_STRIP_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/numerics/simd/formats-inl.h"
#include "core/numerics/waves/wave_kernel.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// Pairs in a strip: enough to spread the cost of the check, and few enough that
// redoing a strip is cheap.
inline constexpr int kStrip = 128;

// A strip is worked on in groups of as many pairs as a vector has floats, even
// if the last group passes its end.
using GroupTag = hn::ScalableTag<float>;
using GroupBitsTag = hn::RebindToUnsigned<GroupTag>;
using GroupBits = hn::Vec<GroupBitsTag>;
inline constexpr int kGroup = hn::MaxLanes(GroupTag());
static_assert(kGroup <= kMaxGroup);

inline int InWholeGroups(int pairs) {
  return (pairs + kGroup - 1) / kGroup * kGroup;
}

// Uninitialised room for a T, which holds vectors, for each vector of kPairs
// pairs. It is indexed by the pair. With std::array, GCC would build a
// constructor for the wrong target.
template <class T, int kPairs = kStrip>
class PerVector {
 public:
  HWY_INLINE T& operator[](size_t pair) {
    return reinterpret_cast<T*>(bytes_.data())[pair / kLanes];
  }
  HWY_INLINE const T& operator[](size_t pair) const {
    return reinterpret_cast<const T*>(bytes_.data())[pair / kLanes];
  }

 private:
  HWY_ALIGN_MAX std::array<std::byte, kPairs / kLanes * sizeof(T)> bytes_;
};

// Skips the fast path for a while once it has failed on the same strip three
// times running.
class Backoff {
 public:
  template <class Attempt>
  HWY_INLINE bool Try(const Attempt& attempt) {
    if (HWY_UNLIKELY(skips_ > 0)) {
      --skips_;
      return false;
    }
    const bool is_certain = attempt();
    failures_ = is_certain ? 0 : failures_ + 1;
    if (failures_ >= 3) skips_ = 16;
    return is_certain;
  }

 private:
  int failures_ = 0;  // Consecutive ones.
  int skips_ = 0;     // The attempts to leave out.
};

// A vector of pairs, in each of kRows rows. Each estimate is the low end of an
// error interval. The bias is minus the error bound, so the high end is
// estimate - 2 x bias.
template <size_t kRows>
struct Estimates {
  std::array<Doubles, kRows> sines;
  std::array<Doubles, kRows> cosines;
  Doubles sine_bias;
};

// A row to fill, and how far ahead of each value to prefetch.
template <class Bits>
struct Row {
  Bits* values;
  ptrdiff_t ahead;
};

// Where a strip goes in one row.
template <class Bits, bool kInterleaved>
struct StripOutput {
  // Stores the pairs from number `i` on.
  template <class V>
  HWY_INLINE void Store(V sine, V cosine, ptrdiff_t i) const {
    const hn::DFromV<V> d;
    if constexpr (kInterleaved) {
      hwy::Prefetch(sines + 2 * i + ahead);
      hn::StoreInterleaved2(sine, cosine, d, sines + 2 * i);
    } else {
      hwy::Prefetch(sines + i + ahead);
      hwy::Prefetch(cosines + i + ahead);
      hn::StoreU(sine, d, sines + i);
      hn::StoreU(cosine, d, cosines + i);
    }
  }

  // The same for the upper half of each lane.
  HWY_INLINE void StoreUpperHalves(GroupBits sine, GroupBits cosine,
                                   ptrdiff_t i) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kInterleaved) {
      const hn::Repartition<Bits, GroupTag> d;
      hwy::Prefetch(sines + 2 * i + ahead);
      return hn::StoreU(hn::OddEven(hn::BitCast(d, cosine),
                                    hn::BitCast(d, hn::ShiftRight<16>(sine))),
                        d, sines + 2 * i);
    }
#endif
    Store(Bfloat16Format::UpperHalves(sine),
          Bfloat16Format::UpperHalves(cosine), i);
  }

  Bits* sines;
  Bits* cosines;
  ptrdiff_t ahead;
};

// Rounds both ends of each interval, and returns false if they differ.
template <class Format, class Estimate, class Output, size_t kRows>
HWY_INLINE bool WriteByBothEnds(const Estimate& estimate, double cosine_bias,
                                int count,
                                const std::array<Output, kRows> outputs) {
  const BitsTag<Format> d;
  const auto high_end = [](Doubles low, Doubles bias) HWY_ATTR {
    return RoundTo<Format>(hn::MulAdd(Splat(-2), bias, low));
  };
  auto differences = hn::Zero(d);
  for (ptrdiff_t i = 0; i < count; i += kLanes) {
    const Estimates<kRows> low = estimate(i);
#pragma GCC unroll 2
    for (size_t row = 0; row < kRows; ++row) {
      const auto sine = RoundTo<Format>(low.sines[row]);
      const auto cosine = RoundTo<Format>(low.cosines[row]);
      outputs[row].Store(sine, cosine, i);
      differences = hn::Or(
          differences,
          hn::Or(
              hn::Xor(sine, high_end(low.sines[row], low.sine_bias)),
              hn::Xor(cosine, high_end(low.cosines[row], Splat(cosine_bias)))));
    }
  }
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

// Stores float32 pairs as `Format`, which is right unless they are its ties.
// Gives zero in the lanes that may be.
template <class Format, class Output>
HWY_INLINE GroupBits StoreNarrowed(hn::Vec<GroupTag> sine,
                                   hn::Vec<GroupTag> cosine,
                                   const Output& output, ptrdiff_t i) {
  const GroupTag df;
  const GroupBitsTag du;
  if constexpr (Format::kDtype == v1::DTYPE_BFLOAT16) {
    const auto half = hn::Set(du, 0x8000);
    const GroupBits raised_sine = hn::Add(hn::BitCast(du, sine), half);
    const GroupBits raised_cosine = hn::Add(hn::BitCast(du, cosine), half);
    output.StoreUpperHalves(raised_sine, raised_cosine, i);
    return hn::Min(hn::ShiftLeft<16>(raised_sine),
                   hn::ShiftLeft<16>(raised_cosine));
  } else {
    // A tie is not itself a float16, and its float32 bits end in at least 12
    // zeros.
    const auto off_tie = [&](auto value) HWY_ATTR {
      const auto kept = Format::Widen(df, Format::Narrow(df, value));
      return hn::Or(hn::ShiftLeft<20>(hn::BitCast(du, value)),
                    hn::BitCast(du, hn::VecFromMask(df, hn::Eq(value, kept))));
    };
    output.Store(Format::Narrow(df, sine), Format::Narrow(df, cosine), i);
    return hn::Min(off_tie(sine), off_tie(cosine));
  }
}

// A quicker way for the 16-bit formats. Returns false if a tie may lie in an
// interval.
//
// If an estimate is at least 2^27 times its bias, its interval is under half a
// float32 step wide. Every tie is a float32, so one in that interval is what
// the estimate rounds to.
template <class Format, class Estimate, class Output, size_t kRows>
HWY_INLINE bool WriteByFloat32(const Estimate& estimate, double cosine_bias,
                               int count,
                               const std::array<Output, kRows> outputs) {
  constexpr double kLeastRatio = 0x1p27;
  HWY_ALIGN std::array<std::array<float, kStrip>, kRows> sines;
  HWY_ALIGN std::array<std::array<float, kStrip>, kRows> cosines;
  Doubles sine_margin = Splat(0);
  for (ptrdiff_t i = 0; i < count; i += kLanes) {
    const Estimates<kRows> low = estimate(i);
    Doubles size = hn::Abs(low.sines[0]);
#pragma GCC unroll 2
    for (size_t row = 0; row < kRows; ++row) {
      if (row > 0) size = hn::Min(size, hn::Abs(low.sines[row]));
      hn::Store(ToFloats(low.sines[row]), FloatTag(), &sines[row][i]);
      hn::Store(ToFloats(low.cosines[row]), FloatTag(), &cosines[row][i]);
    }
    sine_margin = hn::Min(sine_margin,
                          hn::MulAdd(Splat(kLeastRatio), low.sine_bias, size));
  }

  const GroupTag df;
  const GroupBitsTag du;
  const double needed = -kLeastRatio * cosine_bias;
  const auto least_cosine =
      hn::Set(df, static_cast<float>(std::clamp(needed, 0x1p-126, 0x1p127)));
  auto cosine_size = least_cosine;
  GroupBits off_ties = hn::Set(du, 1);
  for (ptrdiff_t i = 0; i < count; i += kGroup) {
#pragma GCC unroll 2
    for (size_t row = 0; row < kRows; ++row) {
      const auto cosine = hn::Load(df, &cosines[row][i]);
      cosine_size = hn::Min(cosine_size, hn::Abs(cosine));
      off_ties =
          hn::Min(off_ties, StoreNarrowed<Format>(hn::Load(df, &sines[row][i]),
                                                  cosine, outputs[row], i));
    }
  }
  return needed <= 0x1p127 &&
         hn::AllTrue(DoubleTag(), hn::Eq(sine_margin, Splat(0))) &&
         hn::AllTrue(df, hn::Eq(cosine_size, least_cosine)) &&
         hn::AllFalse(du, hn::Eq(off_ties, hn::Zero(du)));
}

template <class Format, bool kInterleaved, class Estimate, size_t kRows>
HWY_INLINE bool FillStripAs(
    const Estimate& estimate, double cosine_bias, const WaveBand& band,
    int begin, int end,
    const std::array<Row<typename Format::Bits>, kRows>& rows) {
  using Bits = typename Format::Bits;
  const int count = end - begin;
  const int cosine_count = std::min(end, band.cosines()) - begin;

  // Whole groups would overrun a ragged strip, so that goes to a scratch buffer
  // first.
  const bool is_ragged = cosine_count < InWholeGroups(count);
  std::array<std::array<Bits, 2 * kStrip>, kRows> scratch;
  std::array<StripOutput<Bits, kInterleaved>, kRows> outputs;
  for (size_t i = 0; i < kRows; ++i) {
    outputs[i] = {rows[i].values + band.SineChannel(begin),
                  rows[i].values + band.CosineChannel(begin), rows[i].ahead};
    if (is_ragged) outputs[i] = {&scratch[i][0], &scratch[i][kStrip], 0};
  }

  const int whole = InWholeGroups(count);
  bool is_certain = false;
  if constexpr (sizeof(Bits) < sizeof(float)) {
    is_certain = WriteByFloat32<Format>(estimate, cosine_bias, whole, outputs);
  }
  if (!is_certain) {
    is_certain = WriteByBothEnds<Format>(estimate, cosine_bias, whole, outputs);
  }

  for (size_t i = 0; is_ragged && i < kRows; ++i) {
    std::copy_n(outputs[i].sines, kInterleaved ? count + cosine_count : count,
                rows[i].values + band.SineChannel(begin));
    std::copy_n(outputs[i].cosines, kInterleaved ? 0 : cosine_count,
                rows[i].values + band.CosineChannel(begin));
  }
  return is_certain;
}

// Fills up to kStrip of the band's pairs, `begin` to `end - 1`, in each row.
// `estimate(i)` gives the Estimates from pair `begin + i` on. If it returns
// false, they must be filled again.
template <class Format, class Estimate, size_t kRows>
HWY_INLINE bool FillStrip(
    const Estimate& estimate, double cosine_bias, const WaveBand& band,
    int begin, int end,
    const std::array<Row<typename Format::Bits>, kRows>& rows) {
  return band.layout == v1::LAYOUT_INTERLEAVED
             ? FillStripAs<Format, true>(estimate, cosine_bias, band, begin,
                                         end, rows)
             : FillStripAs<Format, false>(estimate, cosine_bias, band, begin,
                                          end, rows);
}

// The bias of values that are off by `error` times the amplitude. Not a
// negation: an exact zero must come out as +0.
inline double Bias(const WaveConstants& constants, double error) {
  return 0 - std::abs(constants.amplitude) * error;
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_STRIP_INL_H_
