// Client::BuildPositions.

#include <algorithm>
#include <optional>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/receiver.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<v1::PositionIdsHeader> Client::BuildPositions(
    v1::BuildPositionsHeader header, TensorSource* mask,
    TensorSink& sink) const {
  int64_t elements = 0;
  if (mask != nullptr) {
    if (header.has_segments() || header.has_spans()) {
      return InvalidArgument("the header has a source; pass no mask with it");
    }
    POSENC_RETURN_IF_ERROR(
        WithPrefix("mask.", ByteSize(mask->info()).status()));
    *header.mutable_mask() = mask->info();
    elements = ElementCount(mask->info().shape());
  }
  const int64_t element_bytes = DtypeSize(header.mask().dtype());
  const int64_t chunk_rows = RowsPerChunk(element_bytes);
  client_internal::Receiver receiver(/*row_axes=*/header.has_spans() ? 1 : 0,
                                     sink);
  v1::BuildPositionsRequest opening;
  *opening.mutable_header() = std::move(header);
  std::optional<v1::PositionIdsHeader> result;

  const client_internal::Call call = {
      "/posenc.v1.EncodingService/BuildPositions",
      client_internal::Call::Kind::kExchange,
      client_internal::DeadlineOf(endpoint_)};
  const auto attempt = [&] {
    const auto send = [&](client_internal::Write write) -> absl::Status {
      bool open = write(MessageFrame(opening));
      v1::BuildPositionsRequest request;
      for (int64_t row = 0; open && row < elements; row += chunk_rows) {
        POSENC_RETURN_IF_ERROR(client_internal::ReadChunk(
            *mask, element_bytes, row, std::min(chunk_rows, elements - row),
            *request.mutable_chunk()));
        open = write(MessageFrame(request));
      }
      return absl::OkStatus();
    };
    return receiver.Run<v1::BuildPositionsResponse>(endpoint_, call, send,
                                                    /*first_row=*/0, result);
  };
  POSENC_RETURN_IF_ERROR(
      client_internal::WithRetries(endpoint_, call.deadline, attempt));
  return *result;
}

}  // namespace posenc
