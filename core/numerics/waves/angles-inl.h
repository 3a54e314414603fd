// From a position to the angles of a strip of pairs.

// Included once for each target, as Highway's per-target headers are.
#if defined(POSENC_CORE_NUMERICS_WAVES_ANGLES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef POSENC_CORE_NUMERICS_WAVES_ANGLES_INL_H_
#undef POSENC_CORE_NUMERICS_WAVES_ANGLES_INL_H_
#else
#define POSENC_CORE_NUMERICS_WAVES_ANGLES_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "core/numerics/waves/sincos-inl.h"
#include "core/numerics/waves/strip-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {

// One position, with each axis's offset added exactly.
struct Position {
  Position(const Waves& waves, const double* coordinates, int stride) {
    for (int axis = 0; axis < waves.axes(); ++axis) {
      raw[axis] = coordinates[axis * stride];
      const Split sum = ExactSum(Splat(raw[axis]), Splat(waves.offsets[axis]));
      high[axis] = hn::GetLane(sum.high);
      low[axis] = hn::GetLane(sum.low);
      if (high[axis] != 0 && std::abs(high[axis]) < kTiny) {
        high[axis] = std::copysign(kTiny, high[axis]);
      }
      has_low |= low[axis] != 0;
      largest = std::max(largest, std::abs(high[axis]));
    }
  }

  // The same coordinate on every axis.
  Position(const Waves& waves, double coordinate)
      : Position(waves, &coordinate, 0) {}

  // Set for the axes that there are.
  std::array<double, kMaxAxes> raw;
  std::array<double, kMaxAxes> high;
  std::array<double, kMaxAxes> low;
  double largest = 0;
  bool has_low = false;
};

// What the frequencies of the pairs from `pair` on are multiplied by.
HWY_INLINE Split Argument(const Waves& waves, const WaveConstants& constants,
                          const Position& position, int pair) {
  Split x = {Splat(position.high[0]), Splat(position.low[0])};
  if (waves.axes() > 1) {
    const auto axes =
        hn::LoadU(hn::RebindToSigned<DoubleTag>(), &constants.axes[pair]);
    x = {hn::GatherIndex(DoubleTag(), position.high.data(), axes),
         hn::GatherIndex(DoubleTag(), position.low.data(), axes)};
  }
  if (waves.float32_angles) {
    const Floats radians = hn::LoadU(FloatTag(), &constants.radians[pair]);
    x.high = hn::PromoteTo(DoubleTag(), ToFloats(x.high) * radians);
  }
  return x;
}

// The angles of up to kStrip pairs. Each value is a long dependency chain, and
// the CPU overlaps more of them if the range reduction is in a separate loop.
class StripAngles {
 public:
  HWY_INLINE StripAngles(const Waves& waves, const WaveConstants& constants,
                         const Position& position, int first_pair, int count) {
    for (int i = 0; i < count; i += kLanes) {
      const int pair = first_pair + i;
      const ReducedAngle angle =
          Reduce(constants, pair, Argument(waves, constants, position, pair),
                 position.has_low);
      // GCC would copy the whole struct eight bytes at a time.
      ReducedAngle& kept = angles_[i];
      kept.shifted = angle.shifted;
      kept.high = angle.high;
      kept.low = angle.low;
      kept.tail = angle.tail;
      kept.floor = angle.floor;
      kept.x_high = angle.x_high;
      kept.x_low = angle.x_low;
    }
  }

  // Of the vector from `first_pair + i` on.
  HWY_INLINE const ReducedAngle& operator[](size_t i) const {
    return angles_[i];
  }

 private:
  PerVector<ReducedAngle> angles_;
};

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // POSENC_CORE_NUMERICS_WAVES_ANGLES_INL_H_
