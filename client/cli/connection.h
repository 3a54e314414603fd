#ifndef POSENC_CLIENT_CLI_CONNECTION_H_
#define POSENC_CLIENT_CLI_CONNECTION_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// The flags that say which server a command uses. With none it is the
// same service inside this process, so results and errors are the same.
class Connection {
 public:
  void AddFlags(Command& command);

  // The client works as long as this object lives.
  absl::StatusOr<Client> Open();

 private:
  std::string address_;
  std::optional<std::string> store_;
  ClientOptions options_;
  bool uses_tls_ = false;
  std::shared_ptr<void> own_server_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_CONNECTION_H_
