#ifndef POSENC_CLIENT_CLI_FLAGS_CONNECTION_H_
#define POSENC_CLIENT_CLI_FLAGS_CONNECTION_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// The flags that say which server a command uses. With none, the command runs
// the engine itself, with the same results and errors.
class Connection {
 public:
  void AddFlags(Command& command);

  absl::StatusOr<Client> Open();

 private:
  std::string address_;
  std::optional<std::string> store_;
  ClientOptions options_;
  bool uses_tls_ = false;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_CONNECTION_H_
