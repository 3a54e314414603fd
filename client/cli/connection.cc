// The one file of the CLI that knows the server.

#include "client/cli/connection.h"

#include "server/server.h"
#include "spdlog/spdlog.h"

namespace posenc::cli {

void Connection::AddFlags(Command& command) {
  command.StartGroup("Server");
  command.AddFlag("--server", "ADDRESS",
                  "A posenc-server, as HOST:PORT (compute in this process)",
                  &address_);
  command.AddFlag(
      "--store", "DIR",
      "Without --server: where learned tables are ($XDG_DATA_HOME/posenc)",
      &store_);
  command.AddFlag("--timeout", "TIME",
                  "Give up on a call after this long, such as 30s (never)",
                  &options_.timeout);
}

absl::StatusOr<Client> Connection::Open() {
  if (!address_.empty() && store_.has_value()) {
    return InvalidArgument(
        "--server and --store are both given, but a server uses its own store; "
        "keep one");
  }
  if (!address_.empty()) return Client::Connect(address_, options_);

  spdlog::set_level(spdlog::level::off);
  POSENC_ASSIGN_OR_RETURN(const std::shared_ptr<Server> server,
                          Server::Start({.cache_bytes = 64 * kMiB,
                                         .threads = 1,
                                         .store_directory = store_.value_or(
                                             DefaultStoreDirectory())}));
  own_server_ = server;
  return Client(server->InProcessChannel(), "this process", options_);
}

}  // namespace posenc::cli
