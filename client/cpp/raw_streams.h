// The transport over gRPC. It passes messages as raw bytes, so that their
// chunks need not be copied. Private to the library.

#ifndef POSENC_CLIENT_CPP_RAW_STREAMS_H_
#define POSENC_CLIENT_CPP_RAW_STREAMS_H_

#include <memory>
#include <string>

#include "client/cpp/channel.h"
#include "client/cpp/transport.h"
#include "grpcpp/channel.h"

namespace posenc::client_internal {

// An empty `token` is not sent.
//
// A channel whose name did not resolve waits up to two minutes before it looks
// the name up again, and gRPC has no way to shorten that. So while no server
// can be reached, the transport tries channels from `new_channel`, if that is
// set, and keeps the first that connects.
std::shared_ptr<Transport> NewGrpcTransport(
    std::shared_ptr<grpc::Channel> channel, std::string token,
    ChannelFactory new_channel = nullptr);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_RAW_STREAMS_H_
