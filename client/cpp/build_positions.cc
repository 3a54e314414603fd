// Client::BuildPositions.

#include <algorithm>
#include <optional>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/raw_streams.h"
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

  const auto attempt = [&](grpc::ClientContext& context) {
    const auto stream = client_internal::StartExchange(
        endpoint_, "/posenc.v1.EncodingService/BuildPositions", context);
    const auto send = [&]() -> absl::Status {
      bool open = stream->Write(ToByteBuffer(MessageFrame(opening)));
      v1::BuildPositionsRequest request;
      for (int64_t row = 0; open && row < elements; row += chunk_rows) {
        POSENC_RETURN_IF_ERROR(client_internal::ReadChunk(
            *mask, element_bytes, row, std::min(chunk_rows, elements - row),
            *request.mutable_chunk()));
        open = stream->Write(ToByteBuffer(MessageFrame(request)));
      }
      return absl::OkStatus();
    };
    return client_internal::Exchange<v1::BuildPositionsResponse>(
        context, *stream, send, receiver, /*first_row=*/0, result);
  };
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(
      endpoint_, client_internal::DeadlineOf(endpoint_), attempt));
  return *result;
}

}  // namespace posenc
