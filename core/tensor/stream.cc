#include "core/tensor/stream.h"

#include <utility>

#include "core/base/status.h"

namespace posenc {

absl::StatusOr<SharedBytes> TensorSource::Share(int64_t offset, int64_t size) {
  Buffer bytes(size);
  POSENC_RETURN_IF_ERROR(Read(offset, bytes.span()));
  return std::move(bytes).Share();
}

absl::Status TensorSink::AppendScattered(const ScatteredBytes& bytes) {
  if (bytes.pieces().size() == 1 &&
      reinterpret_cast<uintptr_t>(bytes.pieces()[0].data()) % sizeof(double) ==
          0) {
    return Append(bytes.pieces()[0]);
  }
  Buffer joined(bytes.size());
  bytes.CopyTo(0, joined.span());
  return Append(joined.span());
}

}  // namespace posenc
