// The admin port: plain HTTP, because Kubernetes probes cannot present a client
// certificate.

#ifndef POSENC_SERVER_PROGRAM_ADMIN_H_
#define POSENC_SERVER_PROGRAM_ADMIN_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace posenc {

// Answers /healthz, /readyz and /metrics until it is destroyed.
class AdminServer {
 public:
  // Called from several threads.
  struct Sources {
    std::function<bool()> is_ready;
    std::function<std::string()> metrics;
  };

  static absl::StatusOr<std::unique_ptr<AdminServer>> Start(
      const std::string& address, Sources sources);

  ~AdminServer();

  // With the actual port, if port 0 was asked for.
  const std::string& address() const { return address_; }

 private:
  AdminServer();

  std::unique_ptr<httplib::Server> http_;
  std::string address_;
  std::thread thread_;
};

// Asks the /healthz of the server on this machine that listens at `address`.
absl::Status CheckHealth(const std::string& address);

}  // namespace posenc

#endif  // POSENC_SERVER_PROGRAM_ADMIN_H_
