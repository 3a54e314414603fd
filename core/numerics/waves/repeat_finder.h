#ifndef POSENC_CORE_NUMERICS_WAVES_REPEAT_FINDER_H_
#define POSENC_CORE_NUMERICS_WAVES_REPEAT_FINDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/numerics/waves/waves.h"

namespace posenc {

// Finds a recent row that has the same values in a band. They can then be
// copied. Such repeats are common in grids, in batches, and with float32 angles
// at positions past 2^24.
template <class Value>
class RepeatFinder {
 public:
  // `axes` is how many coordinates may differ: 1 if they are all the same.
  RepeatFinder(const Waves& waves, int axes)
      : float32_angles_(waves.float32_angles),
        slots_(waves.bands.size() * kSlots) {
    for (const WaveBand& band : waves.bands) {
      int axis = band.sines() > 0 ? waves.AxisOf(band.first_pair) : kSeveral;
      for (int i = 1; axes > 1 && i < band.sines(); ++i) {
        if (waves.AxisOf(band.first_pair + i) != axis) axis = kSeveral;
      }
      band_axes_.push_back(axis);
    }
  }

  // If it returns null, the caller must fill the band in `row`.
  const Value* Find(size_t band, const double* position, const Value* row) {
    if (band_axes_[band] == kSeveral) return nullptr;
    double coordinate = position[band_axes_[band]];
    if (float32_angles_) coordinate = static_cast<float>(coordinate);
    Slot& slot = slots_[band * kSlots +
                        (static_cast<int64_t>(coordinate) & (kSlots - 1))];
    if (slot.row != nullptr && slot.coordinate == coordinate) return slot.row;
    slot = {coordinate, row};
    return nullptr;
  }

 private:
  static constexpr int kSeveral = -1;
  static constexpr int64_t kSlots = 256;

  struct Slot {
    double coordinate = 0;
    const Value* row = nullptr;
  };

  bool float32_angles_;
  std::vector<int> band_axes_;
  std::vector<Slot> slots_;
};

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_WAVES_REPEAT_FINDER_H_
