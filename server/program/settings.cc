#include "server/program/settings.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

constexpr const char* kAnonymousWrites = "--allow-anonymous-writes";

std::string EnvironmentVariableOf(const std::string& flag) {
  return "POSENC_" + absl::AsciiStrToUpper(
                         absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
}

Command::Setter Count(int max, std::optional<int>* value) {
  return [=](const std::string& text) -> absl::Status {
    POSENC_RETURN_IF_ERROR(ParseFlag(text, *value));
    if (**value >= 1 && **value <= max) return absl::OkStatus();
    return InvalidArgument(**value, " is not from 1 to ", max);
  };
}

// A duration of at least `min`, or "off" for no limit.
Command::Setter DurationOrOff(absl::Duration min, absl::Duration* value) {
  return [=](const std::string& text) -> absl::Status {
    POSENC_RETURN_IF_ERROR(ParseFlag(text == "off" ? "inf" : text, *value));
    if (*value >= min) return absl::OkStatus();
    return InvalidArgument(Quote(text), " is too short; use at least ",
                           absl::FormatDuration(min), ", or off");
  };
}

template <typename T>
Command::Setter Word(std::vector<std::pair<std::string, T>> choices, T* value) {
  return OneOf<T>(std::move(choices), [value](T chosen) { *value = chosen; });
}

}  // namespace

SettingFlags::SettingFlags(Command& command) : command_(command) {
  ServerOptions& server = settings_.server;
  Add("--listen", "ADDRESS",
      "HOST:PORT or unix:PATH (127.0.0.1:50051); port 0 takes a free one, and "
      "off leaves only --http-listen",
      &server.listen);
  Add("--http-listen", "ADDRESS",
      "HOST:PORT of the explorer and of calls over HTTP, or off (the default)",
      [&server](const std::string& text) {
        server.http_listen = text == "off" ? "" : text;
        return absl::OkStatus();
      });
  Add("--admin-listen", "ADDRESS",
      "HOST:PORT of /healthz, /readyz and /metrics (127.0.0.1:9464), or off",
      &settings_.admin_listen);
  Add("--store", "DIR|URL",
      "The directory of learned tables, or s3://BUCKET/PREFIX "
      "($XDG_DATA_HOME/posenc)",
      [&server](const std::string& text) {
        POSENC_RETURN_IF_ERROR(ParseFlag(text, server.store_directory));
        return CheckStoreLocation(text);
      });
  Add("--warm", "FILE",
      "Tables to cache at startup: a JSON list of GetTableRequest",
      PathInto(&settings_.warm_file));

  command.StartGroup("Limits");
  Add("--memory", "SIZE",
      "The total memory budget (4/5 of the cgroup's limit, or half of the RAM)",
      Into(ParseBytes, &server.memory_bytes));
  Add("--cache-size", "SIZE",
      "The part of --memory for cached tables (1GiB, or about half if that is "
      "less)",
      Into(ParseBytes, &server.cache_bytes));
  Add("--threads", "N", "Worker threads (the number of available CPUs)",
      Count(1024, &server.threads));
  Add("--max-streams", "N",
      "Concurrent streams (64 per thread, and at least 256)",
      Count(1'000'000, &server.max_streams));
  Add("--receive-window", "SIZE",
      "How much a call may upload in one round trip (1MiB to 8MiB, by "
      "--memory)",
      Into(ParseBytes, &server.receive_window_bytes));
  Add("--queue-timeout", "TIME", "How long a call may wait in the queue (2s)",
      &server.timeouts.queue);
  Add("--stall-timeout", "TIME",
      "Cancel a call whose client neither sends nor reads for this long (60s), "
      "or off",
      DurationOrOff(absl::Milliseconds(100), &server.timeouts.stall));

  command.StartGroup("Security");
  TlsParts& tls = server.security.tls;
  Add("--tls-cert", "FILE", "The server's certificate and its chain, as PEM",
      PathInto(&tls.certificate));
  Add("--tls-key", "FILE", "Its private key", PathInto(&tls.key));
  Add("--tls-client-ca", "FILE",
      "Mutual TLS: require a client certificate signed by one of these CAs",
      PathInto(&tls.client_ca));
  Add("--token-file", "FILE",
      "Require a bearer token; each line is `read TOKEN` or `write TOKEN`",
      PathInto(&server.security.token_file));
  bool& anonymous_writes = server.security.allow_anonymous_writes;
  command.AddSwitch(
      kAnonymousWrites,
      "Allow writes to the store without a token, even when not on loopback",
      &anonymous_writes);
  unset_[kAnonymousWrites] = [&anonymous_writes](const std::string& text) {
    return anonymous_writes || absl::SimpleAtob(text, &anonymous_writes)
               ? absl::OkStatus()
               : InvalidArgument(Quote(text), " is not true or false");
  };

  command.StartGroup("Running");
  Add("--max-connection-age", "TIME",
      "Make clients reconnect after this long, so that they find new replicas "
      "(off)",
      DurationOrOff(absl::Seconds(1), &server.max_connection_age));
  Add("--drain-delay", "TIME",
      "After SIGTERM, how long to report not ready but still accept calls (0s)",
      &settings_.drain_delay);
  Add("--drain-timeout", "TIME",
      "After that delay, how long running calls get to finish (20s)",
      &settings_.drain_timeout);
  Add("--log-level", "LEVEL",
      "debug (logs every call), info (the default), warning, error or off",
      Word<LogLevel>({{"debug", LogLevel::kDebug},
                      {"info", LogLevel::kInfo},
                      {"warning", LogLevel::kWarning},
                      {"error", LogLevel::kError},
                      {"off", LogLevel::kOff}},
                     &settings_.log_level));
  Add("--log-format", "FORMAT", "text (the default) or json",
      Word<LogFormat>({{"text", LogFormat::kText}, {"json", LogFormat::kJson}},
                      &settings_.log_format));
}

void SettingFlags::Add(const std::string& flag, const std::string& placeholder,
                       const std::string& help, Command::Setter set) {
  unset_[flag] = set;
  command_.AddFlag(flag, placeholder, help,
                   [this, flag, set = std::move(set)](const std::string& text) {
                     unset_.erase(flag);
                     return set(text);
                   });
}

absl::StatusOr<Settings> SettingFlags::Finish() {
  for (const auto& [flag, set] : unset_) {
    const std::string variable = EnvironmentVariableOf(flag);
    const char* const text = std::getenv(variable.c_str());
    if (text == nullptr || *text == '\0') continue;
    POSENC_RETURN_IF_ERROR(WithPrefix(variable + ": ", set(text)));
  }
  return settings_;
}

}  // namespace posenc
