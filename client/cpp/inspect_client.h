// The C++ client that looks into tables and embeddings.

#ifndef POSENC_CLIENT_CPP_INSPECT_CLIENT_H_
#define POSENC_CLIENT_CPP_INSPECT_CLIENT_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "core/tensor/stream.h"
#include "posenc/v1/plot.pb.h"

namespace posenc {

// Blocks, retries and reports as a Client does.
class InspectClient {
 public:
  // Shares the client's channel and options.
  explicit InspectClient(const Client& client) : endpoint_(client.endpoint()) {}

  // Returns an SVG document. `header.tensor` is declared from `tensor`, which
  // is read again if the call is repeated.
  absl::StatusOr<std::string> Plot(v1::PlotHeader header,
                                   TensorSource* tensor = nullptr) const;

 private:
  Endpoint endpoint_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_INSPECT_CLIENT_H_
