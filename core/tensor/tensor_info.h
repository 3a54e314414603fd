// Arithmetic on a tensor's dtype and shape.

#ifndef POSENC_CORE_TENSOR_TENSOR_INFO_H_
#define POSENC_CORE_TENSOR_TENSOR_INFO_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

v1::TensorInfo MakeTensorInfo(v1::Dtype dtype, absl::Span<const int64_t> shape);

// The size of the tensor's data. Fails if it has no dtype or a negative length,
// or if its nonzero lengths multiply to more than 2^63 bytes. After that check,
// no product of its lengths overflows.
absl::StatusOr<int64_t> ByteSize(const v1::TensorInfo& info);

// The product of `lengths`: 1 if there are none.
int64_t ElementCount(absl::Span<const int64_t> lengths);

// "[50, 512]". A very long shape is cut short.
std::string FormatShape(absl::Span<const int64_t> shape);

// "float32 [50, 512]".
std::string FormatTensorInfo(const v1::TensorInfo& info);

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_TENSOR_INFO_H_
