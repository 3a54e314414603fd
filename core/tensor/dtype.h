// The element types of tensors.

#ifndef POSENC_CORE_TENSOR_DTYPE_H_
#define POSENC_CORE_TENSOR_DTYPE_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Bytes per element, or 0 if `dtype` is unspecified or unknown.
int64_t DtypeSize(v1::Dtype dtype);

bool IsFloat(v1::Dtype dtype);

// NumPy's and PyTorch's name for it, such as "bfloat16".
absl::string_view DtypeName(v1::Dtype dtype);

// Reads a DtypeName(), or a short form such as "bf16".
absl::StatusOr<v1::Dtype> ParseDtype(absl::string_view name);

// The element at `element`, which need not be aligned. Exact, except for an
// int64 past 2^53.
double ElementAsDouble(v1::Dtype dtype, const std::byte* element);

// Writes `value` to `element`, rounded to nearest with ties to even. For an
// integer dtype it must be an integer that fits.
void StoreElement(v1::Dtype dtype, double value, std::byte* element);

// `value` as the floating-point `dtype` holds it.
double RoundToDtype(v1::Dtype dtype, double value);

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_DTYPE_H_
