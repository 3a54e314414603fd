// Channels and credentials. Private to the library.

#ifndef POSENC_CLIENT_CPP_CHANNEL_H_
#define POSENC_CLIENT_CPP_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"
#include "grpcpp/channel.h"

namespace posenc::client_internal {

// Reads the files that `tls` names, and connects to nothing yet.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(
    const std::string& address, const TlsOptions& tls);

// The channel for an attempt that starts now: the endpoint's own, or the one
// that has replaced it.
std::shared_ptr<grpc::Channel> ChannelOf(const Endpoint& endpoint);

// Waits until a server can be reached, or else until `stop`. A channel whose
// name did not resolve waits up to two minutes before it looks the name up
// again, and gRPC has no way to shorten that. So a channel from OpenChannel()
// is replaced if a new one connects first.
bool WaitUntilConnected(const Endpoint& endpoint, absl::Time stop);

// The token to send, or an empty one.
std::string TokenOf(const ClientOptions& options);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_CHANNEL_H_
