// InspectClient::Diagnose.

#include <memory>
#include <utility>
#include <vector>

#include "client/cpp/inspect_client.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"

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

  const auto send = [&](client_internal::Write write) {
    for (const TensorToDiagnose& dump : dumps) {
      v1::DiagnoseRequest request;
      request.set_role(dump.role);
      POSENC_RETURN_IF_ERROR(
          client_internal::SendWhole(*dump.source, std::move(request), write));
    }
    return absl::OkStatus();
  };
  v1::DiagnoseResponse response;
  POSENC_RETURN_IF_ERROR(client_internal::Upload(
      endpoint_, "/posenc.v1.InspectService/Diagnose", opening, send,
      [&](const ScatteredBytes& bytes) {
        return client_internal::ParseResponse(bytes, response);
      }));
  return std::move(*response.mutable_diagnosis());
}

}  // namespace posenc
