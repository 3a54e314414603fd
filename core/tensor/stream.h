// Where a streamed tensor comes from and where it goes. Files, memory and the
// client library meet at these two interfaces.

#ifndef POSENC_CORE_TENSOR_STREAM_H_
#define POSENC_CORE_TENSOR_STREAM_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/bytes.h"
#include "core/tensor/scattered_bytes.h"
#include "core/tensor/shared_bytes.h"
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

  // Gives such a range to keep. By default, Read() fills new memory.
  virtual absl::StatusOr<SharedBytes> Share(int64_t offset, int64_t size);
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

  // The same, for bytes as the network left them: a piece may end within an
  // element. By default they are joined for Append(), which costs a copy.
  virtual absl::Status AppendScattered(const ScatteredBytes& bytes);
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_STREAM_H_
