// Where a streamed tensor comes from and where it goes. Files, memory and the
// client library meet at these two interfaces.

#ifndef POSENC_CORE_TENSOR_STREAM_H_
#define POSENC_CORE_TENSOR_STREAM_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// A tensor that can be read piece by piece. Reads usually go forward, but may
// go back, as they do when a stream resumes. One thread at a time may call it.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  virtual const v1::TensorInfo& info() const = 0;

  // Fills `out` with the tensor's little-endian, row-major bytes from `offset`
  // on. The range must hold whole elements and lie inside the tensor.
  virtual absl::Status Read(int64_t offset, MutableByteSpan out) = 0;
};

// Receives a tensor piece by piece. An error stops the transfer, and is passed
// to whoever started it.
class TensorSink {
 public:
  virtual ~TensorSink() = default;

  // Called once, before any Append().
  virtual absl::Status Begin(const v1::TensorInfo& info) = 0;

  // Takes the next little-endian, row-major bytes, always whole elements. They
  // are valid only during the call. No byte is delivered twice.
  virtual absl::Status Append(ByteSpan bytes) = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_STREAM_H_
