#ifndef POSENC_CLIENT_CPP_OPTIONS_H_
#define POSENC_CLIENT_CPP_OPTIONS_H_

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "grpcpp/channel.h"

namespace posenc {

// How long a client keeps trying. None of these changes a result.
struct ClientOptions {
  // For a whole call, retries included. The server stops its work too.
  absl::Duration timeout = absl::InfiniteDuration();

  // For reaching a server at the start of a call.
  absl::Duration connect_timeout = absl::Seconds(5);

  // For resuming, counted from when a stream that had made progress broke. It
  // should outlast a server's restart.
  absl::Duration resume_timeout = absl::Seconds(30);
};

// Where a client's calls go.
struct Endpoint {
  std::shared_ptr<grpc::Channel> channel;
  std::string name;  // For errors.
  ClientOptions options;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_OPTIONS_H_
