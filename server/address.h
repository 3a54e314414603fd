#ifndef POSENC_SERVER_ADDRESS_H_
#define POSENC_SERVER_ADDRESS_H_

#include <string>

#include "absl/status/statusor.h"

namespace posenc {

// Where a server listens.
struct ListenAddress {
  // Reads "HOST:PORT", "[IPV6]:PORT", "unix:PATH" or "unix-abstract:NAME".
  static absl::StatusOr<ListenAddress> Parse(const std::string& text);

  // Says why listening here would fail. gRPC itself gives no reason. It would
  // also take over another server's Unix socket, or start on only some of a
  // host name's addresses.
  absl::Status CheckIsFree() const;

  // Whether only this machine can connect.
  bool IsLocal() const;

  bool is_unix() const { return host.empty(); }

  // The same address with another port.
  std::string WithPort(int new_port) const;

  std::string text;
  std::string host;  // Without brackets.
  int port = 0;
};

}  // namespace posenc

#endif  // POSENC_SERVER_ADDRESS_H_
