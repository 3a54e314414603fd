#include "core/encodings/encoding.h"

#include <numeric>

namespace posenc {

absl::Status Encoding::FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                                 std::byte* out) const {
  PositionList positions = {.coordinates = std::vector<double>(count)};
  std::iota(positions.coordinates.begin(), positions.coordinates.end(), first);
  return FillAt(positions, dtype, out);
}

}  // namespace posenc
