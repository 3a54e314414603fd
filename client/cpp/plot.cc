// InspectClient::Plot.

#include <algorithm>
#include <utility>

#include "client/cpp/inspect_client.h"
#include "client/cpp/receiver.h"
#include "client/cpp/retry.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "posenc/v1/inspect_service.grpc.pb.h"

namespace posenc {
namespace {

using PlotStream = grpc::ClientReaderWriter<v1::PlotRequest, v1::PlotResponse>;

// Fails only if the source does. A failed write means that the call is over,
// and its status says why.
absl::Status SendPlotted(TensorSource& tensor, PlotStream& stream,
                         bool& made_progress) {
  const v1::TensorInfo& info = tensor.info();
  const int64_t width = info.shape_size() < 2 ? 1 : *info.shape().rbegin();
  // The server refuses such a header.
  if (ByteSize(info).value_or(0) == 0 || width > kMaxWidth) {
    return absl::OkStatus();
  }
  const int64_t rows = ElementCount(info.shape()) / width;
  const int64_t row_bytes = width * DtypeSize(info.dtype());
  v1::PlotRequest request;
  for (int64_t row = 0; row < rows; row += RowsPerChunk(row_bytes)) {
    POSENC_RETURN_IF_ERROR(client_internal::ReadChunk(
        tensor, row_bytes, row, std::min(RowsPerChunk(row_bytes), rows - row),
        *request.mutable_chunk()));
    if (!stream.Write(request)) break;
    made_progress = true;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> InspectClient::Plot(v1::PlotHeader header,
                                                TensorSource* tensor) const {
  const v1::Positions& positions = header.positions();
  const int64_t listed =
      positions.integers().values_size() + positions.reals().values_size();
  if (listed > kMaxListedCoordinates) {
    return InvalidArgument("positions lists ", listed,
                           " coordinates; for a plot, list at most ",
                           kMaxListedCoordinates, ", or give a range");
  }
  if (tensor != nullptr) *header.mutable_tensor() = tensor->info();
  // A file's name need not be UTF-8, which a string in a message must be.
  header.set_title(Printable(header.title()));
  header.set_tensor_name(Printable(header.tensor_name()));
  v1::PlotRequest opening;
  *opening.mutable_header() = std::move(header);

  // Each attempt starts from the first row, so only a few count as progress.
  int renewals_left = 3;
  v1::InspectService::Stub stub(endpoint_.channel);
  std::string svg;
  const auto attempt = [&](grpc::ClientContext& context) {
    const auto stream = stub.Plot(&context);
    bool made_progress = false;
    const absl::Status sent = stream->Write(opening) && tensor != nullptr
                                  ? SendPlotted(*tensor, *stream, made_progress)
                                  : absl::OkStatus();
    if (sent.ok()) {
      stream->WritesDone();
    } else {
      context.TryCancel();
    }
    svg.clear();
    for (v1::PlotResponse piece; stream->Read(&piece);) svg += piece.svg();
    auto result = client_internal::Attempt::From(stream->Finish());
    result.made_progress = made_progress && renewals_left-- > 0;
    return sent.ok() ? result : client_internal::Attempt{.status = sent};
  };
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(
      endpoint_, client_internal::DeadlineOf(endpoint_), attempt));
  return svg;
}

}  // namespace posenc
