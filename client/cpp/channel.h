// Channels and credentials. Private to the library.

#ifndef POSENC_CLIENT_CPP_CHANNEL_H_
#define POSENC_CLIENT_CPP_CHANNEL_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "grpcpp/channel.h"

namespace posenc::client_internal {

// Makes a new channel, which connects at its first call.
using ChannelFactory = std::function<std::shared_ptr<grpc::Channel>()>;

// Reads the files that `tls` names, and connects to nothing yet.
absl::StatusOr<ChannelFactory> ChannelsTo(const std::string& address,
                                          const TlsOptions& tls);

// The token to send, or an empty one.
std::string TokenOf(const ClientOptions& options);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_CHANNEL_H_
