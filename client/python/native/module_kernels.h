// The kernels of posenc.torch. A module brings its own table, so these need no
// spec and no engine.

#ifndef POSENC_CLIENT_PYTHON_NATIVE_MODULE_KERNELS_H_
#define POSENC_CLIENT_PYTHON_NATIVE_MODULE_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "core/numerics/apply/apply.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// A tensor with three axes of rows. The values of each row are contiguous.
struct StridedRows {
  const std::byte* data = nullptr;
  int64_t width = 0;
  std::array<int64_t, 3> strides = {};  // In values. Zero repeats a row.
};

// Combines each row of `x` with the row of `table` at the same indices.
struct ModuleCall {
  v1::EncodeMode mode = v1::ENCODE_MODE_ADD;
  v1::Dtype dtype = v1::DTYPE_FLOAT32;
  std::array<int64_t, 3> shape = {};  // No length is zero.
  StridedRows x;
  StridedRows table;  // Its dtype is as in apply.h.
  double scale = 1;
  Rotation rotation;
  int threads = 1;
};

// Writes the result to `out`, contiguously.
absl::Status RunModuleKernel(const ModuleCall& call, std::byte* out);

}  // namespace posenc

#endif  // POSENC_CLIENT_PYTHON_NATIVE_MODULE_KERNELS_H_
