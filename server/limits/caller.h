#ifndef POSENC_SERVER_LIMITS_CALLER_H_
#define POSENC_SERVER_LIMITS_CALLER_H_

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace posenc {

// Who made a call, for fair scheduling. The server is shared first among hosts,
// so that opening more connections gains nothing. Each host's share is then
// divided among its connections, because a proxy or a node has many clients
// behind one address.
struct Caller {
  // `peer` is gRPC's name for it, such as "ipv4:10.0.0.7:41234".
  static Caller OfPeer(absl::string_view peer) {
    const size_t port = absl::StartsWith(peer, "ip") ? peer.rfind(':') : 0;
    return {{peer.data(), port}, {peer.data(), peer.size()}};
  }

  std::string host;
  std::string connection;  // Never equal to any `host`.
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_CALLER_H_
