// Where the rows and channels of a diagnosis lie in the user's own tensor.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_TENSOR_MAP_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_TENSOR_MAP_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace posenc::diagnose {

// What the entries along an axis are.
enum class AxisKind { kUnknown, kBatch, kHead, kToken, kQuery, kKey };

// One value of a dump.
struct Place {
  std::vector<int64_t> index;
  bool in_sines = false;  // It is in the separate dump of the sines.
};

struct TensorMap {
  // For a tensor whose last axis holds the channels, from `first_channel` on.
  static TensorMap RowMajor(std::vector<int64_t> shape, int first_channel = 0);

  Place Locate(int64_t row, int channel) const;

  AxisKind KindOf(int axis) const {
    return kinds.empty() ? AxisKind::kUnknown : kinds[axis];
  }

  std::vector<int64_t> shape;

  // The value's row-major number in its dump.
  std::function<int64_t(int64_t row, int channel)> element;

  // If above 0, the channels from this one on are in the dump of the sines.
  int first_sine = 0;

  std::vector<AxisKind> kinds;  // One for each axis, or none.
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_TENSOR_MAP_H_
