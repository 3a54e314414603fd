// InspectClient::Plot.

#include <utility>

#include "client/cpp/inspect_client.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"
#include "core/base/limits.h"
#include "core/base/text.h"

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

  std::string svg;
  const auto send = [&](client_internal::Write write) {
    svg.clear();
    if (tensor == nullptr) return absl::OkStatus();
    return client_internal::SendWhole(*tensor, v1::PlotRequest(), write);
  };
  const auto receive = [&](const ScatteredBytes& bytes) {
    v1::PlotResponse piece;
    POSENC_RETURN_IF_ERROR(client_internal::ParseResponse(bytes, piece));
    svg += piece.svg();
    return absl::OkStatus();
  };
  POSENC_RETURN_IF_ERROR(client_internal::Upload(
      endpoint_, "/posenc.v1.InspectService/Plot", opening, send, receive));
  return svg;
}

}  // namespace posenc
