#include "server/server.h"

#include <sched.h>

#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"

namespace posenc {
namespace {

int UsableProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 1;
  return CPU_COUNT(&allowed);
}

bool IsUnixAddress(absl::string_view address) {
  return absl::StartsWith(address, "unix:") ||
         absl::StartsWith(address, "unix-abstract:");
}

// gRPC would take a missing port as 443, and wrap one that is too large.
absl::Status CheckAddress(absl::string_view address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (IsUnixAddress(address) ||
      (colon != absl::string_view::npos && colon > 0 &&
       absl::SimpleAtoi(address.substr(colon + 1), &port) && port <= 65535)) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "cannot listen on ", Quote(address),
      "; write HOST:PORT, such as 127.0.0.1:50051, or unix:PATH");
}

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise a second server on the same port would start without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A message is inflated before its size is checked, and floats do not shrink.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Our clients ping every 20 s. Pinging back finds those that have vanished,
  // whose streams would hold their blocks.
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
}

}  // namespace

Server::Server(const ServerOptions& options)
    : threads_(options.threads > 0 ? options.threads : UsableProcessors()),
      store_(options.store_directory),
      cache_(options.cache_bytes, &store_),
      pool_(threads_),
      address_(options.listen) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  grpc::ServerBuilder builder;
  Configure(builder);
  int port = 0;
  if (!options.listen.empty()) {
    POSENC_RETURN_IF_ERROR(CheckAddress(options.listen));
    builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(),
                             &port);
  }
  std::unique_ptr<Server> server(new Server(options));
  const std::vector<ServiceRoutes> services =
      AllRoutes(server->cache_, server->store_);
  for (const ServiceRoutes& service : services) {
    server->services_.push_back(
        std::make_unique<JobService>(service, server->pool_));
    builder.RegisterService(server->services_.back().get());
  }

  server->grpc_server_ = builder.BuildAndStart();
  if (server->grpc_server_ == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", Quote(options.listen),
        "; choose a free port on an address of this machine, or stop what is "
        "using this one"));
  }
  for (const ServiceRoutes& service : services) {
    server->grpc_server_->GetHealthCheckService()->SetServingStatus(
        service.service, true);
  }
  if (!options.listen.empty() && !IsUnixAddress(options.listen)) {
    server->address_.replace(options.listen.rfind(':') + 1, std::string::npos,
                             std::to_string(port));
  }
  return server;
}

Server::~Server() { Shutdown(absl::ZeroDuration()); }

void Server::Shutdown(absl::Duration grace) {
  if (grpc_server_ == nullptr) return;
  grpc_server_->GetHealthCheckService()->Shutdown();
  grpc_server_->Shutdown(absl::ToChronoTime(absl::Now() + grace));
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() {
  return grpc_server_->InProcessChannel({});
}

}  // namespace posenc
