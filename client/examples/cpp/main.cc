// Fetches a table from posenc with the C++ client, and prints its last row.

#include <cstdio>
#include <iostream>

#include "client/cpp/client.h"

absl::Status PrintLastRow(const char* address) {
  constexpr int kDim = 4;
  POSENC_ASSIGN_OR_RETURN(posenc::Client client,
                          posenc::Client::Connect(address));
  POSENC_ASSIGN_OR_RETURN(
      posenc::Tensor table,
      client.GetTable(posenc::Sinusoidal(kDim), posenc::Range(3)));
  for (float value : table.values<float>().last(kDim)) {
    std::printf("%f\n", value);
  }
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      PrintLastRow(argc > 1 ? argv[1] : "127.0.0.1:50051");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
