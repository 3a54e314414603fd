#ifndef POSENC_TESTS_SUPPORT_TEST_SERVER_H_
#define POSENC_TESTS_SUPPORT_TEST_SERVER_H_

#include <memory>
#include <string>
#include <utility>

#include "client/cpp/client.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "server/server.h"
#include "tests/support/matchers.h"

namespace posenc {

// A real server on a free loopback port, and two ways to call it.
class TestServer {
 public:
  explicit TestServer(const ServerOptions& options = {})
      : server_(ValueOf(Server::Start(options))) {}

  const std::string& address() const { return server_->address(); }
  Server& server() { return *server_; }

  Client NewClient(ClientOptions options = {}) const {
    return ValueOf(Client::Connect(address(), std::move(options)));
  }

  // A channel with gRPC's defaults, as a stock client has.
  std::shared_ptr<grpc::Channel> NewChannel() const {
    return grpc::CreateChannel(address(), grpc::InsecureChannelCredentials());
  }

 private:
  std::unique_ptr<Server> server_;
};

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()),
          status.error_message()};
}

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_TEST_SERVER_H_
