// A Client that needs no server. Link the CMake target posenc::in_process.
//
//   const Client client = InProcessClient();
//   POSENC_ASSIGN_OR_RETURN(Tensor table,
//                           client.GetTable(Sinusoidal(512), Range(4096)));

#ifndef POSENC_CLIENT_CPP_IN_PROCESS_IN_PROCESS_H_
#define POSENC_CLIENT_CPP_IN_PROCESS_IN_PROCESS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "client/cpp/client.h"
#include "core/base/limits.h"

namespace posenc {

struct InProcessOptions {
  // For computed rows, and the plans that they are computed from.
  int64_t cache_bytes = 64 * kMiB;

  // Where learned tables are kept. By default, where `posenc` and
  // `posenc-server` keep them. If it is empty, calls that need a store fail.
  std::optional<std::string> store_directory;

  // For a whole call.
  absl::Duration timeout = absl::InfiniteDuration();
};

// Gives the same results and errors as a server. Each call runs wholly on the
// calling thread. Copies of the client, and a StoreClient or InspectClient made
// from it, share one cache.
Client InProcessClient(const InProcessOptions& options = {});

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_IN_PROCESS_IN_PROCESS_H_
