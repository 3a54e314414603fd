#ifndef POSENC_SERVER_SERVER_H_
#define POSENC_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/engine/engine.h"
#include "grpcpp/server.h"
#include "server/call_dispatcher.h"
#include "server/http/http_server.h"
#include "server/limits/budget.h"
#include "server/limits/ticker.h"
#include "server/security/secrets.h"

namespace posenc {

// docs/reference/server.md explains each. Only `store_directory` can affect the
// values that a call returns.
struct ServerOptions {
  // "HOST:PORT" or "unix:PATH". Port 0 takes a free one. With "off", only HTTP
  // is served.
  std::string listen = "127.0.0.1:0";

  // As in BudgetChoices.
  std::optional<int64_t> memory_bytes;
  std::optional<int64_t> cache_bytes;
  std::optional<int> threads;
  std::optional<int> max_streams;
  std::optional<int64_t> receive_window_bytes;

  // As in EngineOptions.
  std::string store_directory;

  Timeouts timeouts;

  // After this a client is asked to connect again, and so finds new replicas.
  // Its running calls go on.
  absl::Duration max_connection_age = absl::InfiniteDuration();

  SecurityOptions security;

  // "HOST:PORT" of the explorer and HTTP. If it is empty, they are off.
  std::string http_listen;
};

// A running posenc server, with gRPC's health and reflection services.
// Thread-safe.
class Server {
 public:
  // The server accepts calls, and reports ready, as soon as this returns.
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      const ServerOptions& options);

  // Cancels the calls in flight, and waits for their work to stop.
  ~Server();

  // What gRPC's health service reports. Calls are answered either way.
  void SetReady(bool ready);

  // Reports NOT_SERVING, takes no new calls, and waits for those in flight. Any
  // that outlast `grace` are cancelled.
  void Shutdown(absl::Duration grace);

  // In Prometheus' text format.
  std::string RenderMetrics() const;

  // The `listen` option, with the actual port in place of port 0.
  const std::string& address() const { return address_; }

  // Such as "http://127.0.0.1:8080". Empty without `http_listen`.
  std::string http_url() const { return http_ != nullptr ? http_->url() : ""; }

  const Budget& budget() const { return budget_; }
  Engine& engine() { return engine_; }

 private:
  Server(const ServerOptions& options, const Budget& budget,
         std::unique_ptr<Secrets> secrets);

  bool HasCalls() const;

  // Each member is used by those after it.
  const Budget budget_;
  const std::unique_ptr<Secrets> secrets_;
  Metrics metrics_;
  Engine engine_;
  CallDispatcher dispatcher_;
  std::vector<std::unique_ptr<grpc::Service>> listed_services_;
  std::unique_ptr<grpc::Server> grpc_server_;
  std::unique_ptr<HttpServer> http_;
  std::string address_;
  Ticker reloader_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SERVER_H_
