#include "server/server.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <mutex>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "grpc/grpc.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "posenc/v1/inspect_service.grpc.pb.h"
#include "posenc/v1/store_service.grpc.pb.h"
#include "server/address.h"
#include "server/grpc_versions.h"
#include "server/log.h"

namespace posenc {
namespace {

// gRPC takes the largest int as "never".
int Milliseconds(absl::Duration duration) {
  return std::min<int64_t>(absl::ToInt64Milliseconds(duration),
                           std::numeric_limits<int>::max());
}

void LimitTransport(const Budget& budget, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // No compression: gRPC decompresses a message before it checks the size, and
  // floats hardly compress anyway.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // By default, gRPC widens every stream's window to several MiB.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                             static_cast<int>(budget.receive_window_bytes));
  // Without those probes, frames too would stay at their first size, 16 KiB.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE,
                             static_cast<int>(kMaxMessageBytes));

  // A last resort: gRPC buffers an oversized message before it refuses it. The
  // threads are those of the health and reflection services.
  constexpr int kMaxHelperThreads = 256;
  grpc::ResourceQuota quota;
  quota.Resize(budget.call_bytes).SetMaxThreads(kMaxHelperThreads);
  builder.SetResourceQuota(quota);
}

void LimitConnections(const ServerOptions& options,
                      grpc::ServerBuilder& builder) {
  const auto set = [&](const char* name, absl::Duration duration) {
    builder.AddChannelArgument(name, Milliseconds(duration));
  };
  // Otherwise a second server on the same port would start with no error.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Our clients ping every 20 s. Our own pings detect dead connections.
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, absl::Seconds(10));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, absl::Minutes(5));
  set(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, absl::Seconds(20));
  set(GRPC_ARG_MAX_CONNECTION_AGE_MS, options.max_connection_age);
}

// Reflection does not list what a generic service answers. So the generated
// services are registered too, but for a host that no call names.
void ListForReflection(std::vector<std::unique_ptr<grpc::Service>>& services,
                       grpc::ServerBuilder& builder) {
  services.push_back(std::make_unique<v1::EncodingService::Service>());
  services.push_back(std::make_unique<v1::StoreService::Service>());
  services.push_back(std::make_unique<v1::InspectService::Service>());
  for (const std::unique_ptr<grpc::Service>& service : services) {
    builder.RegisterService("reflection.invalid", service.get());
  }
}

void LogReload(const std::string& what, const absl::Status& status) {
  if (status.ok()) return Log(LogLevel::kInfo, "reloaded " + what);
  Log(LogLevel::kError, absl::StrCat("cannot reload ", what,
                                     ", so the previous version stays in use: ",
                                     status.message()));
}

}  // namespace

Server::Server(const ServerOptions& options, const Budget& budget,
               std::unique_ptr<Secrets> secrets)
    : budget_(budget),
      secrets_(std::move(secrets)),
      engine_({.cache_bytes = budget.cache_bytes,
               .store_directory = options.store_directory,
               .store_observer =
                   [this](const char* operation, absl::StatusCode code,
                          absl::Duration time) {
                     metrics_.CountStoreRequest(operation, code,
                                                absl::ToDoubleSeconds(time));
                   }}),
      dispatcher_(engine_, budget, options.timeouts, secrets_->access(),
                  metrics_),
      reloader_(std::chrono::seconds(1),
                [this] { secrets_->Reload(LogReload); }) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    const ServerOptions& options) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });

  std::optional<ListenAddress> address;
  if (options.listen != "off" || options.http_listen.empty()) {
    POSENC_ASSIGN_OR_RETURN(address, ListenAddress::Parse(options.listen));
    POSENC_RETURN_IF_ERROR(address->CheckIsFree());
  }
  POSENC_ASSIGN_OR_RETURN(
      const Budget budget,
      Budget::Divide(
          {options.memory_bytes, options.cache_bytes, options.threads,
           options.max_streams, options.receive_window_bytes},
          Resources::Detect()));
  POSENC_ASSIGN_OR_RETURN(
      std::unique_ptr<Secrets> secrets,
      Secrets::Load(options.security, address && address->IsLocal()));
  std::unique_ptr<Server> server(
      new Server(options, budget, std::move(secrets)));

  grpc::ServerBuilder builder;
  LimitTransport(budget, builder);
  LimitConnections(options, builder);
  int port = 0;
  Certificates* const certificates = server->secrets_->certificates();
  if (address) {
    builder.AddListeningPort(address->text,
                             certificates != nullptr
                                 ? NewTlsCredentials(*certificates)
                                 : grpc::InsecureServerCredentials(),
                             &port);
  }
  builder.RegisterCallbackGenericService(&server->dispatcher_);
  ListForReflection(server->listed_services_, builder);

  server->grpc_server_ = builder.BuildAndStart();
  if (server->grpc_server_ == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", Quote(options.listen),
                     "; choose a free port on an address of this machine"));
  }
  for (const Method& method : Engine::Methods()) {
    server->grpc_server_->GetHealthCheckService()->SetServingStatus(
        absl::StrCat(method.service()), true);
  }
  if (address) server->address_ = address->WithPort(port);
  if (!options.http_listen.empty()) {
    auto http = HttpServer::Start(options.http_listen, certificates,
                                  options.max_connection_age,
                                  server->dispatcher_, server->metrics_);
    POSENC_RETURN_IF_ERROR(WithPrefix("--http-listen: ", http.status()));
    server->http_ = *std::move(http);
  }
  return server;
}

Server::~Server() { Shutdown(absl::ZeroDuration()); }

void Server::SetReady(bool ready) {
  grpc_server_->GetHealthCheckService()->SetServingStatus(ready);
}

void Server::Shutdown(absl::Duration grace) {
  if (grpc_server_ == nullptr) return;
  grpc_server_->GetHealthCheckService()->Shutdown();
  const std::future<void> http_stopped = std::async(std::launch::async, [&] {
    if (http_ != nullptr) http_->Shutdown(grace);
  });
  const std::future<void> stopped = std::async(std::launch::async, [&] {
    grpc_server_->Shutdown(absl::ToChronoTime(absl::Now() + grace));
  });

  // gRPC would also wait for every idle client to close its connection. We wait
  // only long enough for the last response to leave the socket.
  constexpr absl::Duration kLinger = absl::Seconds(1);
  absl::Time last_call = absl::Now();
  while (stopped.wait_for(std::chrono::milliseconds(50)) ==
         std::future_status::timeout) {
    if (HasCalls()) last_call = absl::Now();
    if (absl::Now() - last_call > kLinger) {
      return grpc_server_cancel_all_calls(grpc_server_->c_server());
    }
  }
}

bool Server::HasCalls() const {
  return dispatcher_.streams().calls + dispatcher_.small_calls().calls > 0;
}

std::string Server::RenderMetrics() const {
  const v1::CacheInfo cache = engine_.Info().cache();
  const Admission::Load streams = dispatcher_.streams();
  return metrics_.Render(
      {.cache_hits = cache.block_hits(),
       .cache_misses = cache.blocks_built(),
       .cache_bytes = cache.resident_bytes(),
       .cache_limit_bytes = cache.capacity_bytes(),
       .open_streams = streams.calls,
       .queued_calls = streams.waiting + dispatcher_.small_calls().waiting,
       .stream_bytes = streams.bytes,
       .stream_limit_bytes = budget_.streams.bytes});
}

}  // namespace posenc
