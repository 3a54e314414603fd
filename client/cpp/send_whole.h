// Calls that take whole tensors, and so start again after a broken stream.
// Private to the library.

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
// axis, or one value if there is a single axis. Fails only if the source does.
template <typename Request>
absl::Status SendWhole(TensorSource& tensor, Request request, Write write) {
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
    if (!write(MessageFrame(request))) break;
  }
  return absl::OkStatus();
}

// Sends `opening` and then what `send_tensors` writes, with retries. Each
// attempt that gets `opening` through calls `send_tensors` before any
// `receive`.
inline absl::Status Upload(const Endpoint& endpoint, const char* path,
                           const google::protobuf::Message& opening,
                           Send send_tensors, Receive receive) {
  const Call call = {path, Call::Kind::kInTurn, DeadlineOf(endpoint)};
  // Each attempt starts from the first row, so only a few count as progress.
  int renewals_left = 3;
  return WithRetries(endpoint, call.deadline, [&] {
    bool sent_rows = false;
    const auto send = [&](Write write) {
      if (!write(MessageFrame(opening))) return absl::OkStatus();
      return send_tensors([&](Frame rows) {
        const bool is_open = write(std::move(rows));
        sent_rows |= is_open;
        return is_open;
      });
    };
    Attempt attempt = RunOnce(endpoint, call, send, receive);
    attempt.made_progress = sent_rows && renewals_left-- > 0;
    return attempt;
  });
}

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_SEND_WHOLE_H_
