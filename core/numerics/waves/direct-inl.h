// The direct path, which evaluates each sine and cosine to nearly full double
// precision, and its slower fallbacks. Together they round any value correctly.
//
// In the bounds, u = 2^-53.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_DIRECT_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_DIRECT_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_DIRECT_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_DIRECT_INL_H_
#endif

#include <array>
#include <cstdint>

#include "core/numerics/waves/angles-inl.h"
#include "core/numerics/waves/near_tie-inl.h"
#include "core/tensor/dtype.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// A direct value is within 7 u of its size. The amplitude's own rounding adds
// 2 u, multiplying by it 1 u, and forming an end of the interval 1 u: 11 u.
inline constexpr double kDirectError = 16 * 0x1p-53;

// float64 is not rounded, so a shortcut would show in its last bits.
template <class Format>
inline constexpr bool kRounds = sizeof(typename Format::Bits) < sizeof(double);

template <class Format>
class DirectKernel {
 public:
  using Bits = typename Format::Bits;

  DirectKernel(const Waves& waves, const WaveConstants& constants)
      : waves_(waves), constants_(constants) {}

  // Fills up to kStrip of the band's pairs, `begin` to `end - 1`. Kept out of
  // line, so that its callers' loops keep their registers.
  HWY_NOINLINE void Fill(const Position& position, const WaveBand band,
                         int begin, int end, Bits* row) {
    const int first_pair = band.first_pair + begin;
    const int count = end - begin;
    const StripAngles angles(waves_, constants_, position, first_pair, count);
    PerVector<BoundedPairs> values;
    if (kRounds<Format> &&
        (ExpectsHardCases() || IsAnyNearAnAxis(angles, count))) {
      PerVector<Falls> falls;
      for (int i = 0; i < count; i += kLanes) {
        falls[i] = FallsOf(angles[i]);
      }
      for (int i = 0; i < count; i += kLanes) {
        values[i] =
            EvaluateCarefully(constants_, first_pair + i, angles[i], falls[i]);
      }
    } else {
      for (int i = 0; i < count; i += kLanes) {
        values[i] = Evaluate(angles[i]);
      }
    }
    for (int i = 0; i < count; i += kLanes) {
      const BoundedPairs& pairs = values[i];
      Packed<Format> sines;
      Packed<Format> cosines;
      if (HWY_UNLIKELY(!Round(pairs.sine, sines) ||
                       !Round(pairs.cosine, cosines))) {
        RoundHardCases(pairs, position, first_pair + i, angles[i], sines,
                       cosines);
      }
      Store(sines, cosines, band, begin + i, row);
    }
  }

 private:
  bool ExpectsHardCases() const { return precise_values_ >= kChanceDoubts; }

  static HWY_INLINE bool IsAnyNearAnAxis(const StripAngles& angles, int count) {
    for (int i = 0; i < count; i += kLanes) {
      const auto is_near = hn::Lt(hn::Abs(angles[i].Rest()), Splat(0x1p-20));
      if (!hn::AllFalse(DoubleTag(), is_near)) return true;
    }
    return false;
  }

  HWY_INLINE BoundedPairs Evaluate(const ReducedAngle& angle) const {
    const SinCos unit = EvaluateSinCos(angle);
    const Doubles amplitude = Splat(constants_.amplitude);
    const auto scaled = [&](Doubles value) HWY_ATTR {
      // Adding +0 turns -0 into +0.
      value = hn::MulAdd(amplitude, value, Splat(0));
      return Bounded{value, hn::MulAdd(hn::Abs(value), Splat(kDirectError),
                                       hn::Abs(amplitude) * unit.floor)};
    };
    return {scaled(unit.sine), scaled(unit.cosine)};
  }

  // Returns false if, in any lane, the two ends of the error interval round
  // differently.
  static HWY_INLINE bool Round(Bounded x, Packed<Format>& bits) {
    if constexpr (!kRounds<Format>) {
      bits = RoundTo<Format>(x.value);
      return true;
    }
    bits = RoundTo<Format>(x.value - x.error);
    return hn::AllTrue(DoubleTag(), hn::Eq(x.error, Splat(0))) ||
           hn::AllTrue(BitsTag<Format>(),
                       hn::Eq(bits, RoundTo<Format>(x.value + x.error)));
  }

  HWY_NOINLINE void RoundHardCases(BoundedPairs pairs, const Position& position,
                                   int pair, const ReducedAngle& angle,
                                   Packed<Format>& sines,
                                   Packed<Format>& cosines) {
    if (ExpectsHardCases()) {
      const auto tighter = [](Bounded a, Bounded b) HWY_ATTR {
        return Select(hn::Lt(a.error, b.error), a, b);
      };
      const BoundedPairs fine = EvaluateFinely(constants_, angle);
      pairs = {tighter(fine.sine, pairs.sine),
               tighter(fine.cosine, pairs.cosine)};
    }
    sines = RoundPrecisely(pairs.sine, position, pair, Phase::kSine);
    cosines = RoundPrecisely(pairs.cosine, position, pair, Phase::kCosine);
  }

  HWY_INLINE Packed<Format> RoundPrecisely(Bounded x, const Position& position,
                                           int pair, Phase phase) {
    Packed<Format> bits;
    if (Round(x, bits)) return bits;
    const BitsTag<Format> d;
    std::array<Bits, kLanes> results;
    std::array<Bits, kLanes> others;
    hn::StoreU(bits, d, results.data());
    hn::StoreU(RoundTo<Format>(x.value + x.error), d, others.data());
    for (int lane = 0; lane < kLanes && pair + lane < waves_.pairs(); ++lane) {
      if (results[lane] == others[lane]) continue;
      ++precise_values_;
      StoreElement(Format::kDtype,
                   PreciseWave(waves_, position.raw.data(), pair + lane, phase,
                               Format::kDtype),
                   reinterpret_cast<std::byte*>(&results[lane]));
    }
    return hn::LoadU(d, results.data());
  }

  // Stores one vector of the band's pairs, from its pair number `i` on.
  static HWY_INLINE void Store(Packed<Format> sines, Packed<Format> cosines,
                               const WaveBand& band, int i, Bits* row) {
    const BitsTag<Format> d;
    if (HWY_UNLIKELY(i + kLanes > band.cosines())) {
      StoreLastPairs(sines, cosines, band, i, row);
    } else if (band.layout == v1::LAYOUT_INTERLEAVED) {
      hn::StoreInterleaved2(sines, cosines, d, row + band.SineChannel(i));
    } else {
      hn::StoreU(sines, d, row + band.SineChannel(i));
      hn::StoreU(cosines, d, row + band.CosineChannel(i));
    }
  }

  static HWY_NOINLINE void StoreLastPairs(Packed<Format> sines,
                                          Packed<Format> cosines, WaveBand band,
                                          int first, Bits* row) {
    std::array<Bits, kLanes> lanes;
    hn::StoreU(sines, BitsTag<Format>(), lanes.data());
    for (int i = first; i < band.sines(); ++i) {
      row[band.SineChannel(i)] = lanes[i - first];
    }
    hn::StoreU(cosines, BitsTag<Format>(), lanes.data());
    for (int i = first; i < band.cosines(); ++i) {
      row[band.CosineChannel(i)] = lanes[i - first];
    }
  }

  const Waves& waves_;
  const WaveConstants& constants_;
  int64_t precise_values_ = 0;
};

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_DIRECT_INL_H_
