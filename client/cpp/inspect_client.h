// The C++ client that looks into tables and embeddings.

#ifndef POSENC_CLIENT_CPP_INSPECT_CLIENT_H_
#define POSENC_CLIENT_CPP_INSPECT_CLIENT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/client.h"
#include "core/tensor/stream.h"
#include "posenc/v1/diagnosis.pb.h"
#include "posenc/v1/plot.pb.h"

namespace posenc {

// See Dump in the schema.
struct TensorToDiagnose {
  v1::DumpRole role;
  TensorSource* source;  // It is read again if the call is repeated.
  std::optional<int32_t> decimal_places;
  std::optional<int32_t> significant_digits;
};

// Blocks, retries and reports as a Client does.
class InspectClient {
 public:
  // Shares the client's channel and options.
  explicit InspectClient(const Client& client) : endpoint_(client.endpoint()) {}

  // `header.dumps` are declared from `tensors`. A list of positions may be of
  // any length. A fault in the tensors is an answer, and not an error.
  absl::StatusOr<v1::Diagnosis> Diagnose(
      v1::DiagnoseHeader header,
      absl::Span<const TensorToDiagnose> tensors) const;

  // Returns an SVG document. `header.tensor` is declared from `tensor`, which
  // is read again if the call is repeated.
  absl::StatusOr<std::string> Plot(v1::PlotHeader header,
                                   TensorSource* tensor = nullptr) const;

 private:
  Endpoint endpoint_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_INSPECT_CLIENT_H_
