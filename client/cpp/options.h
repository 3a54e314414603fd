#ifndef POSENC_CLIENT_CPP_OPTIONS_H_
#define POSENC_CLIENT_CPP_OPTIONS_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "grpcpp/channel.h"

namespace posenc {
namespace client_internal {
class Transport;
}  // namespace client_internal

// What is unset comes from the environment variable beside it. A file or a name
// turns TLS on, unless `enabled` is false.
struct TlsOptions {
  std::optional<bool> enabled;  // POSENC_TLS

  // PEM: who signed the server's certificate. By default, the system's roots.
  std::optional<std::string> ca_file;  // POSENC_TLS_CA

  // PEM, for mutual TLS.
  std::optional<std::string> certificate_file;  // POSENC_TLS_CLIENT_CERT
  std::optional<std::string> key_file;          // POSENC_TLS_CLIENT_KEY

  // The name in the server's certificate, if it is not the address's host.
  std::optional<std::string> server_name;  // POSENC_TLS_SERVER_NAME
};

// How a client connects, and how long it keeps trying. None of these changes a
// result.
struct ClientOptions {
  // For a whole call, retries included. The server stops its work too.
  absl::Duration timeout = absl::InfiniteDuration();

  // For reaching a server at the start of a call.
  absl::Duration connect_timeout = absl::Seconds(5);

  // For resuming, counted from when a stream that had made progress broke. It
  // should outlast a server's restart.
  absl::Duration resume_timeout = absl::Seconds(30);

  // For a server that keeps answering that it is overloaded, and when to
  // return.
  absl::Duration overload_timeout = absl::Minutes(5);

  // A bearer token. If it is unset, POSENC_TOKEN; if that or this is empty,
  // none.
  std::optional<std::string> token;

  TlsOptions tls;
};

// Where a client's calls go.
struct Endpoint {
  std::shared_ptr<grpc::Channel> channel;  // Null for an in-process client.
  std::string name;                        // For errors.
  ClientOptions options;
  std::shared_ptr<client_internal::Transport> transport;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_OPTIONS_H_
