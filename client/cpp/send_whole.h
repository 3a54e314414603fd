// Sends a tensor that a call takes whole. Private to the library.

#ifndef POSENC_CLIENT_CPP_SEND_WHOLE_H_
#define POSENC_CLIENT_CPP_SEND_WHOLE_H_

#include <algorithm>
#include <cstdint>

#include "client/cpp/receiver.h"
#include "core/base/limits.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::client_internal {

// Writes `request` once for each chunk. A row is one vector along the last
// axis, or one value if there is a single axis.
//
// Fails only if the source does. A failed write means that the call is over,
// and its status says why.
template <typename Request, typename Stream>
absl::Status SendWhole(TensorSource& tensor, Request request, Stream& stream,
                       bool& made_progress) {
  const v1::TensorInfo& info = tensor.info();
  const int64_t width = info.shape_size() < 2 ? 1 : *info.shape().rbegin();
  // The server refuses such a header.
  if (ByteSize(info).value_or(0) == 0 || width > kMaxWidth) {
    return absl::OkStatus();
  }
  const int64_t rows = ElementCount(info.shape()) / width;
  const int64_t row_bytes = width * DtypeSize(info.dtype());
  for (int64_t row = 0; row < rows; row += RowsPerChunk(row_bytes)) {
    POSENC_RETURN_IF_ERROR(ReadChunk(
        tensor, row_bytes, row, std::min(RowsPerChunk(row_bytes), rows - row),
        *request.mutable_chunk()));
    if (!stream.Write(request)) break;
    made_progress = true;
  }
  return absl::OkStatus();
}

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_SEND_WHOLE_H_
