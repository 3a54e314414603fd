#ifndef POSENC_SERVER_ADDRESS_H_
#define POSENC_SERVER_ADDRESS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/io/file.h"

namespace posenc {

struct ListeningSockets {
  std::vector<File> sockets;  // They do not block.
  int port = 0;
};

// Where a server listens.
struct ListenAddress {
  // Reads "HOST:PORT", "[IPV6]:PORT", "unix:PATH" or "unix-abstract:NAME".
  static absl::StatusOr<ListenAddress> Parse(const std::string& text);

  // Says why listening here would fail. gRPC itself gives no reason. It would
  // also take over another server's Unix socket, or start on only some of a
  // host name's addresses.
  absl::Status CheckIsFree() const;

  // Listens on each address of the host. Not for a Unix socket.
  absl::StatusOr<ListeningSockets> Listen() const;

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
