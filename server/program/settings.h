// The settings of posenc-server. Each is a flag, such as --cache-size, and an
// environment variable, such as POSENC_CACHE_SIZE.

#ifndef POSENC_SERVER_PROGRAM_SETTINGS_H_
#define POSENC_SERVER_PROGRAM_SETTINGS_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/flags/command.h"
#include "server/log.h"
#include "server/server.h"

namespace posenc {

inline constexpr const char* kDefaultAdminAddress = "127.0.0.1:9464";

struct Settings {
  // Its store_directory is empty unless one was chosen.
  ServerOptions server = {.listen = "127.0.0.1:50051"};

  std::optional<std::string> admin_listen;  // Or "off".
  std::string warm_file;
  absl::Duration drain_delay;
  absl::Duration drain_timeout = absl::Seconds(20);
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
};

// Adds the flags to a command, which must not outlive this.
class SettingFlags {
 public:
  explicit SettingFlags(Command& command);

  // Call it after parsing. Settings with no flag are read from the environment,
  // where an empty variable counts as unset.
  absl::StatusOr<Settings> Finish();

 private:
  void Add(const std::string& flag, const std::string& placeholder,
           const std::string& help, Command::Setter set);

  template <typename T>
  void Add(const std::string& flag, const std::string& placeholder,
           const std::string& help, T* value) {
    Add(flag, placeholder, help,
        [value](const std::string& text) { return ParseFlag(text, *value); });
  }

  Command& command_;
  Settings settings_;
  std::map<std::string, Command::Setter> unset_;  // By flag.
};

}  // namespace posenc

#endif  // POSENC_SERVER_PROGRAM_SETTINGS_H_
