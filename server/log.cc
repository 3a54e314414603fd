#include "server/log.h"

#include <memory>

#include "core/base/text.h"
#include "nlohmann/json.hpp"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_color_sinks.h"

namespace posenc {
namespace {

struct Logging {
  spdlog::logger logger;
  LogLevel level;
  LogFormat format;
};

// Never freed, because gRPC's threads may log during exit.
Logging* logging = nullptr;

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  static_assert(spdlog::level::err - spdlog::level::debug ==
                static_cast<int>(LogLevel::kError));
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug +
                                                static_cast<int>(level));
}

// The members of an object, and its closing brace.
std::string JsonTail(absl::string_view message,
                     std::initializer_list<LogField> fields) {
  nlohmann::ordered_json object;
  object["message"] = std::string{message.data(), message.size()};
  for (const LogField& field : fields) {
    std::visit([&](const auto& value) { object[field.name] = value; },
               field.value);
  }
  return object
      .dump(-1, ' ', /*ensure_ascii=*/true,
            nlohmann::json::error_handler_t::replace)
      .substr(1);
}

}  // namespace

void StartLogging(LogLevel level, LogFormat format) {
  logging = new Logging{
      {"posenc", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()},
      level,
      format};
  logging->logger.set_level(spdlog::level::trace);
  if (format == LogFormat::kJson) {
    logging->logger.set_pattern(
        R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)",
        spdlog::pattern_time_type::utc);
  } else {
    logging->logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%l%$ %v");
  }
}

bool IsLogged(LogLevel level) {
  return logging != nullptr && level >= logging->level;
}

void Log(LogLevel level, absl::string_view message,
         std::initializer_list<LogField> fields) {
  if (!IsLogged(level)) return;
  const std::string line = logging->format == LogFormat::kJson
                               ? JsonTail(message, fields)
                               : Printable(message);
  logging->logger.log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace posenc
