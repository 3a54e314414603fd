#ifndef POSENC_SERVER_SERVER_H_
#define POSENC_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/limits.h"
#include "core/cache/table_cache.h"
#include "core/store/store.h"
#include "grpcpp/channel.h"
#include "grpcpp/server.h"
#include "server/job_service.h"
#include "server/worker_pool.h"

namespace posenc {

// Only the store changes a result.
struct ServerOptions {
  // "HOST:PORT" or "unix:PATH". Port 0 takes a free one. If it is empty, the
  // server is reachable only through InProcessChannel().
  std::string listen;

  // The budget for cached blocks and plans.
  int64_t cache_bytes = kGiB;

  // The threads that compute. Zero means one for each processor.
  int threads = 0;

  // Where learned tables are kept. It is made by the first call that writes. If
  // this is empty, calls that need a store fail.
  std::string store_directory;
};

// A running posenc server, with gRPC's health and reflection services.
class Server {
 public:
  // Fails if the address cannot be listened on.
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      const ServerOptions& options);

  // Cancels the calls in flight, and waits for their steps.
  ~Server();

  // Reports NOT_SERVING, takes no new calls, and waits for those in flight. Any
  // that outlast `grace` are cancelled.
  void Shutdown(absl::Duration grace);

  // The `listen` option, with the port that was taken.
  const std::string& address() const { return address_; }

  int threads() const { return threads_; }

  std::shared_ptr<grpc::Channel> InProcessChannel();

 private:
  explicit Server(const ServerOptions& options);

  // Each member is used by those after it.
  int threads_;
  Store store_;
  TableCache cache_;
  WorkerPool pool_;
  std::vector<std::unique_ptr<JobService>> services_;
  std::unique_ptr<grpc::Server> grpc_server_;
  std::string address_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SERVER_H_
