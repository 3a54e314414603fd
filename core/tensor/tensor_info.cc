#include "core/tensor/tensor_info.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/tensor/dtype.h"

namespace posenc {

v1::TensorInfo MakeTensorInfo(v1::Dtype dtype,
                              absl::Span<const int64_t> shape) {
  v1::TensorInfo info;
  info.set_dtype(dtype);
  info.mutable_shape()->Add(shape.begin(), shape.end());
  return info;
}

absl::StatusOr<int64_t> ByteSize(const v1::TensorInfo& info) {
  int64_t bytes = DtypeSize(info.dtype());
  if (bytes == 0) {
    return InvalidArgument("dtype is not set; choose one, such as float32");
  }
  bool empty = false;
  for (const int64_t length : info.shape()) {
    if (length < 0) {
      return InvalidArgument("shape is ", FormatShape(info.shape()),
                             "; no length may be negative");
    }
    empty |= length == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(length, 1), &bytes)) {
      return InvalidArgument("shape is ", FormatShape(info.shape()),
                             "; that is more than 2^63 bytes, so use less");
    }
  }
  return empty ? 0 : bytes;
}

int64_t ElementCount(absl::Span<const int64_t> lengths) {
  int64_t count = 1;
  for (const int64_t length : lengths) count *= length;
  return count;
}

std::string FormatShape(absl::Span<const int64_t> shape) {
  constexpr size_t kMaxShown = 16;
  return absl::StrCat("[", absl::StrJoin(shape.subspan(0, kMaxShown), ", "),
                      shape.size() > kMaxShown ? ", ...]" : "]");
}

std::string FormatTensorInfo(const v1::TensorInfo& info) {
  return absl::StrCat(DtypeName(info.dtype()), " ", FormatShape(info.shape()));
}

}  // namespace posenc
