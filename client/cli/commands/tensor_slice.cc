#include "client/cli/commands/tensor_slice.h"

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

void TensorSlice::Narrow(int64_t first, int64_t count) {
  info_.set_shape(0, 1);
  offset_ += first * ElementCount(info_.shape()) * DtypeSize(info_.dtype());
  info_.set_shape(0, count);
}

void TensorSlice::Select(int64_t index) {
  Narrow(index, 1);
  info_.mutable_shape()->erase(info_.shape().begin());
}

}  // namespace posenc::cli
