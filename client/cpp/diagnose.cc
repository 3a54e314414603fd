// InspectClient::Diagnose.

#include <memory>
#include <utility>
#include <vector>

#include "client/cpp/inspect_client.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"
#include "posenc/v1/inspect_service.grpc.pb.h"

namespace posenc {
namespace {

// The list as a tensor that reads from it.
absl::StatusOr<BufferSource> ListAsTensor(const v1::Positions& list) {
  return BufferSource::Create(
      MakeTensorInfo(list.has_reals() ? v1::DTYPE_FLOAT64 : v1::DTYPE_INT64,
                     {CountOf(list), AxesOf(list)}),
      list.has_reals() ? AsBytes(list.reals().values())
                       : AsBytes(list.integers().values()));
}

void DeclareDumps(absl::Span<const TensorToDiagnose> tensors,
                  v1::DiagnoseHeader& header) {
  header.clear_dumps();
  for (const TensorToDiagnose& tensor : tensors) {
    v1::Dump& dump = *header.add_dumps();
    dump.set_role(tensor.role);
    *dump.mutable_info() = tensor.source->info();
    if (tensor.decimal_places) dump.set_decimal_places(*tensor.decimal_places);
    if (tensor.significant_digits) {
      dump.set_significant_digits(*tensor.significant_digits);
    }
  }
}

absl::Status SendDumps(absl::Span<const TensorToDiagnose> tensors,
                       grpc::ClientWriter<v1::DiagnoseRequest>& stream,
                       bool& made_progress) {
  for (const TensorToDiagnose& tensor : tensors) {
    v1::DiagnoseRequest request;
    request.set_role(tensor.role);
    POSENC_RETURN_IF_ERROR(client_internal::SendWhole(
        *tensor.source, std::move(request), stream, made_progress));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Diagnosis> InspectClient::Diagnose(
    v1::DiagnoseHeader header,
    absl::Span<const TensorToDiagnose> tensors) const {
  std::vector<TensorToDiagnose> dumps(tensors.begin(), tensors.end());
  std::unique_ptr<v1::Positions> long_list;
  std::optional<BufferSource> list_source;
  if (header.positions().integers().values_size() +
          header.positions().reals().values_size() >
      kMaxListedCoordinates) {
    long_list.reset(header.release_positions());
    POSENC_ASSIGN_OR_RETURN(list_source, ListAsTensor(*long_list));
    dumps.push_back({v1::DUMP_ROLE_POSITIONS, &*list_source});
  }
  DeclareDumps(dumps, header);
  v1::DiagnoseRequest opening;
  *opening.mutable_header() = std::move(header);

  // Each attempt starts from the first row, so only a few count as progress.
  int renewals_left = 3;
  v1::DiagnoseResponse response;
  const auto attempt = [&](grpc::ClientContext& context) {
    v1::InspectService::Stub stub(client_internal::ChannelOf(endpoint_));
    const auto stream = stub.Diagnose(&context, &response);
    bool made_progress = false;
    const absl::Status sent = stream->Write(opening)
                                  ? SendDumps(dumps, *stream, made_progress)
                                  : absl::OkStatus();
    if (sent.ok()) {
      stream->WritesDone();
    } else {
      context.TryCancel();
    }
    auto result = client_internal::Attempt::From(stream->Finish());
    result.made_progress = made_progress && renewals_left-- > 0;
    return sent.ok() ? result : client_internal::Attempt{.status = sent};
  };
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(
      endpoint_, client_internal::DeadlineOf(endpoint_), attempt));
  return std::move(*response.mutable_diagnosis());
}

}  // namespace posenc
