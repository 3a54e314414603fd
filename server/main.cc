// posenc-server.

#include <malloc.h>

#include <csignal>
#include <memory>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/flags/command.h"
#include "core/simd/dispatch.h"
#include "server/server.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace posenc {
namespace {

constexpr absl::Duration kShutdownGrace = absl::Seconds(5);

absl::Status SetLogLevel(const std::string& name) {
  const spdlog::level::level_enum level = spdlog::level::from_str(name);
  if (level == spdlog::level::off && name != "off") {
    return InvalidArgument(
        Quote(name), " is not a level; use debug, info, warning, error or off");
  }
  spdlog::set_level(level);
  return absl::OkStatus();
}

absl::StatusOr<int> Serve(const ServerOptions& options) {
#ifdef M_ARENA_MAX
  // One thread builds a block and another frees it. With a heap for each
  // thread, the freed blocks pile up where no one reuses them, far past the
  // budget.
  mallopt(M_ARENA_MAX, 1);
#endif

  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  if (!options.store_directory.empty()) {
    POSENC_RETURN_IF_ERROR(Store(options.store_directory).CheckFormat());
  }
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                          Server::Start(options));
  spdlog::info("posenc {} with {} kernels, {} threads and a {} cache",
               absl::StrCat(Version()), ActiveSimdTarget(), server->threads(),
               FormatBytes(options.cache_bytes));
  spdlog::info("learned tables are in {}", Quote(options.store_directory));
  spdlog::info("listening on {}", Printable(server->address()));

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  server->Shutdown(kShutdownGrace);
  return kExitOk;
}

int Main(int argc, char** argv) {
  constexpr int kMaxThreads = 1024;
  // A limit on file size then fails one publish, and not the whole server.
  std::signal(SIGXFSZ, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_color_mt("posenc"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");

  ServerOptions options = {.listen = "127.0.0.1:50051",
                           .store_directory = DefaultStoreDirectory()};
  Command command("posenc-server",
                  "Serves exact Transformer positional encodings over gRPC.");
  command.AddFlag(
      "--listen", "ADDRESS",
      "HOST:PORT or unix:PATH (127.0.0.1:50051); port 0 takes a free one",
      &options.listen);
  command.AddFlag("--cache-size", "SIZE", "Memory for cached tables (1GiB)",
                  Into(ParseBytes, &options.cache_bytes));
  command.AddFlag("--store", "DIR",
                  "The directory of learned tables ($XDG_DATA_HOME/posenc)",
                  &options.store_directory);
  command.AddFlag(
      "--threads", "N", "Threads that compute (one for each processor)",
      [&](const std::string& text) -> absl::Status {
        POSENC_RETURN_IF_ERROR(ParseFlag(text, options.threads));
        if (options.threads >= 1 && options.threads <= kMaxThreads) {
          return absl::OkStatus();
        }
        return InvalidArgument(options.threads, " is not from 1 to ",
                               kMaxThreads);
      });
  command.AddFlag(
      "--log-level", "LEVEL",
      "debug (logs every call), info (the default), warning, error or off",
      Command::Setter(SetLogLevel));
  command.SetExamples(R"(
  posenc-server
  posenc-server --listen 0.0.0.0:50051 --cache-size 4GiB)");
  command.SetAction([&] { return Serve(options); });
  return command.Run(argc, argv);
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) { return posenc::Main(argc, argv); }
