#include "core/inspect/diagnose/common/tensor_map.h"

#include <utility>

namespace posenc::diagnose {

TensorMap TensorMap::RowMajor(std::vector<int64_t> shape, int first_channel) {
  const int64_t width = shape.back();
  return {std::move(shape), [=](int64_t row, int channel) {
            return row * width + first_channel + channel;
          }};
}

Place TensorMap::Locate(int64_t row, int channel) const {
  Place place = {shape, first_sine > 0 && channel >= first_sine};
  int64_t rest = element(row, channel);
  for (auto axis = place.index.rbegin(); axis != place.index.rend(); ++axis) {
    const int64_t length = *axis;
    *axis = rest % length;
    rest /= length;
  }
  return place;
}

}  // namespace posenc::diagnose
