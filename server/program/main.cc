// posenc-server.

#include <atomic>
#include <chrono>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "core/base/flags/command.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/numerics/simd/dispatch.h"
#include "grpc/grpc.h"
#include "server/address.h"
#include "server/grpc_versions.h"
#include "server/log.h"
#include "server/program/admin.h"
#include "server/program/process.h"
#include "server/program/settings.h"
#include "server/program/warm.h"
#include "server/server.h"

namespace posenc {
namespace {

constexpr int kExitUnhealthy = 1;  // As Docker's HEALTHCHECK expects.

// One run of the server. It logs nothing until it is sure to start, so that a
// failed start prints a single line. If a setting that the user gave does not
// work, the start fails. If a default does not work, there is only a warning.
class Program {
 public:
  explicit Program(Settings settings) : settings_(std::move(settings)) {}

  absl::Status Start() {
    POSENC_RETURN_IF_ERROR(CheckStore());
    POSENC_ASSIGN_OR_RETURN(server_, Server::Start(settings_.server));
    SetReady(false);
    POSENC_RETURN_IF_ERROR(StartAdmin());
    if (const std::string url = server_->http_url(); !url.empty()) {
      notes_.push_back("the explorer and HTTP are at " + url);
    }
    if (!settings_.warm_file.empty()) {
      const absl::StatusOr<int> tables =
          WarmTables(settings_.warm_file, server_->engine(), IsStopPending);
      POSENC_RETURN_IF_ERROR(WithPrefix("--warm: ", tables.status()));
      notes_.push_back(absl::StrCat("warmed ", *tables, " tables"));
    }
    if (IsStopPending()) return absl::OkStatus();
    SetReady(true);
    LogStartup();
    return absl::OkStatus();
  }

  void Drain() {
    constexpr absl::Duration kTimeToCancel = absl::Seconds(3);
    SetReady(false);
    Log(LogLevel::kInfo, "draining");
    WaitForStopSignal(settings_.drain_delay);
    ForceExitAfter(settings_.drain_timeout + kTimeToCancel);
    server_->Shutdown(settings_.drain_timeout);
    Log(LogLevel::kInfo, "stopped");
  }

 private:
  absl::Status CheckStore() {
    std::string& directory = settings_.server.store_directory;
    const bool was_chosen = !directory.empty();
    if (!was_chosen) {
      POSENC_RETURN_IF_ERROR(CheckVariableIsNotUrl("XDG_DATA_HOME"));
      directory = DefaultStoreDirectory();
    }
    const WaitLimit limit(absl::Now() + absl::Seconds(10));
    const absl::StatusOr<std::string> caveat =
        Engine({.store_directory = directory}).ProbeStore();
    if (caveat.ok()) {
      notes_.push_back(absl::StrCat("learned tables are in ", Quote(directory),
                                    caveat->empty() ? "" : ", which ",
                                    *caveat));
      return absl::OkStatus();
    }
    // Computed encodings need no store, so its outage stops no replica.
    const bool is_outage = absl::IsUnavailable(caveat.status());
    if (was_chosen && !is_outage) {
      return WithPrefix("--store: ", caveat.status());
    }
    warnings_.push_back(absl::StrCat("learned tables will not work",
                                     is_outage ? " for now: " : ": ",
                                     caveat.status().message()));
    return absl::OkStatus();
  }

  absl::Status StartAdmin() {
    if (settings_.admin_listen == "off") return absl::OkStatus();
    auto admin = AdminServer::Start(
        settings_.admin_listen.value_or(kDefaultAdminAddress),
        {.is_ready = [this] { return is_ready_.load(); },
         .metrics = [this] { return server_->RenderMetrics(); }});
    const absl::Status status = WithPrefix("--admin-listen: ", admin.status());
    if (status.ok()) {
      admin_ = *std::move(admin);
      notes_.push_back("health and metrics at http://" + admin_->address());
    } else if (!settings_.admin_listen.has_value()) {
      warnings_.push_back(absl::StrCat("there are no health pages or metrics: ",
                                       status.message()));
    }
    return settings_.admin_listen.has_value() ? status : absl::OkStatus();
  }

  void SetReady(bool ready) {
    is_ready_ = ready;
    server_->SetReady(ready);
  }

  void WarnIfExposed() const {
    const SecurityOptions& security = settings_.server.security;
    const auto is_exposed = [](const std::string& listen) {
      const auto address = ListenAddress::Parse(listen);
      return address.ok() && !address->IsLocal();
    };
    const bool is_grpc_exposed = is_exposed(settings_.server.listen);
    if (!security.token_file.empty()) {
      if (security.tls.key.empty() &&
          (is_grpc_exposed || is_exposed(settings_.server.http_listen))) {
        Log(LogLevel::kWarning,
            "without --tls-cert, tokens are sent unencrypted");
      }
    } else if (is_grpc_exposed && security.allow_anonymous_writes) {
      Log(LogLevel::kWarning, "anybody who can connect may change the store");
    } else if (is_grpc_exposed) {
      Log(LogLevel::kInfo,
          "calls may not change the store without --token-file");
    }
  }

  void LogStartup() const {
    const Budget& budget = server_->budget();
    Log(LogLevel::kInfo,
        absl::StrCat("posenc ", Version(), " with ", ActiveSimdTarget(),
                     " kernels and ", budget.threads, " threads"));
    Log(LogLevel::kInfo,
        absl::StrCat("of ", FormatBytes(budget.memory_bytes), " of memory, ",
                     FormatBytes(budget.cache_bytes), " are for the cache and ",
                     FormatBytes(budget.streams.bytes), " for up to ",
                     budget.streams.calls, " streams"));
    for (const std::string& note : notes_) Log(LogLevel::kInfo, note);
    for (const std::string& note : warnings_) Log(LogLevel::kWarning, note);
    if (const auto limit = Resources::Detect().cgroup_bytes;
        limit.has_value() && budget.memory_bytes > *limit) {
      Log(LogLevel::kWarning,
          "--memory is above the cgroup's limit of " + FormatBytes(*limit));
    }
    WarnIfExposed();
    const std::string& address = server_->address();
    Log(LogLevel::kInfo,
        "listening on " + (address.empty() ? server_->http_url() : address));
  }

  Settings settings_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
  std::atomic<bool> is_ready_ = false;
  std::unique_ptr<Server> server_;
  std::unique_ptr<AdminServer> admin_;
};

absl::StatusOr<int> Serve(const Settings& settings) {
  PrepareProcess();
  StartLogging(settings.log_level, settings.log_format);
  RedirectGrpcLog();
  // There is no matching grpc_shutdown(), which would delay the exit by 10 s.
  grpc_init();
  Program program(settings);
  POSENC_RETURN_IF_ERROR(program.Start());
  const Ticker trimmer(std::chrono::seconds(3), ReleaseFreeMemory);
  WaitForStopSignal();
  program.Drain();
  return kExitOk;
}

int ReportHealth(const Settings& settings) {
  const absl::Status health =
      CheckHealth(settings.admin_listen.value_or(kDefaultAdminAddress));
  if (health.ok()) return kExitOk;
  std::cerr << "posenc-server: " << health.message() << "\n";
  return kExitUnhealthy;
}

int Main(int argc, char** argv) {
  Command command("posenc-server",
                  "Serves exact Transformer positional encodings over gRPC.\n"
                  "Each --some-flag may also be set as POSENC_SOME_FLAG.");
  SettingFlags flags(command);
  bool checks_health = false;
  command.AddSwitch("--health-check",
                    "Check a running server's /healthz at --admin-listen, and "
                    "exit with 0 or 1",
                    &checks_health);
  command.SetExamples(R"(
  posenc-server
  posenc-server --listen 0.0.0.0:50051 --memory 8GiB --cache-size 4GiB \
      --tls-cert tls.crt --tls-key tls.key --token-file tokens.txt)");
  command.SetAction([&]() -> absl::StatusOr<int> {
    POSENC_ASSIGN_OR_RETURN(const Settings settings, flags.Finish());
    if (checks_health) return ReportHealth(settings);
    return Serve(settings);
  });
  return command.Run(argc, argv);
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) { return posenc::Main(argc, argv); }
