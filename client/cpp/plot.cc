// InspectClient::Plot.

#include <utility>

#include "client/cpp/inspect_client.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "posenc/v1/inspect_service.grpc.pb.h"

namespace posenc {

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
  std::string svg;
  const auto attempt = [&](grpc::ClientContext& context) {
    v1::InspectService::Stub stub(client_internal::ChannelOf(endpoint_));
    const auto stream = stub.Plot(&context);
    bool made_progress = false;
    const absl::Status sent =
        stream->Write(opening) && tensor != nullptr
            ? client_internal::SendWhole(*tensor, v1::PlotRequest(), *stream,
                                         made_progress)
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
