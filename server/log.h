// The server's log, on standard error. Thread-safe.

#ifndef POSENC_SERVER_LOG_H_
#define POSENC_SERVER_LOG_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <variant>

#include "absl/strings/string_view.h"

namespace posenc {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };
enum class LogFormat { kText, kJson };

struct LogField {
  const char* name;
  std::variant<std::string, int64_t, double> value;
};

// Until this is called nothing is logged, so a server inside another program is
// silent. Call it before any thread starts.
void StartLogging(LogLevel level, LogFormat format);

bool IsLogged(LogLevel level);

// Logs exactly one line; control characters are escaped. Only the JSON format
// shows `fields`, so `message` should repeat the important ones.
void Log(LogLevel level, absl::string_view message,
         std::initializer_list<LogField> fields = {});

}  // namespace posenc

#endif  // POSENC_SERVER_LOG_H_
