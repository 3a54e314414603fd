#include "client/cli/flags/connection.h"

#include <cstdlib>

#include "client/cpp/in_process/in_process.h"
#include "core/base/path.h"
#include "core/engine/engine.h"

namespace posenc::cli {

void Connection::AddFlags(Command& command) {
  command.StartGroup("Server");
  command.AddFlag(
      "--server", "ADDRESS",
      "A posenc-server, as HOST:PORT ($POSENC_SERVER, or this process)",
      &address_);
  command.AddFlag("--store", "DIR|URL",
                  "Without --server: the directory of learned tables, or "
                  "s3://BUCKET/PREFIX ($XDG_DATA_HOME/posenc)",
                  [this](const std::string& text) {
                    POSENC_RETURN_IF_ERROR(ParseFlag(text, store_.emplace()));
                    return CheckStoreLocation(text);
                  });
  command.AddFlag("--timeout", "TIME",
                  "Give up on a call after this long, such as 30s (never)",
                  &options_.timeout);
  TlsOptions& tls = options_.tls;
  command.AddSwitch("--tls",
                    "Use TLS; implied by any --tls-* flag ($POSENC_TLS)",
                    &uses_tls_);
  command.AddFlag(
      "--tls-ca", "FILE",
      "The CA certificate to verify the server with ($POSENC_TLS_CA)",
      PathInto(&tls.ca_file));
  command.AddFlag("--tls-server-name", "NAME",
                  "The name to expect in the server's certificate "
                  "($POSENC_TLS_SERVER_NAME, or the host)",
                  &tls.server_name);
  command.AddFlag(
      "--tls-client-cert", "FILE",
      "The client certificate, for mutual TLS ($POSENC_TLS_CLIENT_CERT)",
      PathInto(&tls.certificate_file));
  command.AddFlag("--tls-client-key", "FILE",
                  "The client's private key ($POSENC_TLS_CLIENT_KEY); a token "
                  "goes in $POSENC_TOKEN",
                  PathInto(&tls.key_file));
}

absl::StatusOr<Client> Connection::Open() {
  if (!address_.empty() && store_.has_value()) {
    return InvalidArgument(
        "--server and --store are both given, but a server uses its own store; "
        "keep one");
  }
  if (const char* preset = std::getenv("POSENC_SERVER");
      preset != nullptr && address_.empty() && !store_.has_value()) {
    address_ = preset;
  }
  if (uses_tls_) options_.tls.enabled = true;
  if (!address_.empty()) return Client::Connect(address_, options_);

  if (!store_.has_value()) {
    POSENC_RETURN_IF_ERROR(CheckVariableIsNotUrl("XDG_DATA_HOME"));
  }
  return InProcessClient(
      {.store_directory = store_, .timeout = options_.timeout});
}

}  // namespace posenc::cli
