#include "server/program/warm.h"

#include <cmath>
#include <vector>

#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/json/from_json.h"
#include "core/formats/json/parse.h"

namespace posenc {
namespace {

absl::Status ReadRequest(const nlohmann::json& table,
                         v1::GetTableRequest& request) {
  // dump() writes NaN and infinity as null, which would mean the default.
  const nlohmann::json fields = table.flatten();
  for (const auto& [path, value] : fields.items()) {
    if (value.is_number_float() && !std::isfinite(value.get<double>())) {
      return InvalidArgument(Quote(path), " is ", value.get<double>(),
                             "; give a finite number");
    }
  }
  return FromJson(table.dump(), request);
}

}  // namespace

absl::StatusOr<int> WarmTables(const std::string& path, Engine& engine,
                               absl::FunctionRef<bool()> is_stopping) {
  POSENC_ASSIGN_OR_RETURN(const std::string text,
                          ReadWholeFile(path, kMaxJsonBytes));
  POSENC_ASSIGN_OR_RETURN(nlohmann::json tables, ParseJson(text));
  if (!tables.is_array()) tables = nlohmann::json::array({tables});

  std::vector<v1::GetTableRequest> requests(tables.size());
  int64_t bytes = 0;
  for (size_t i = 0; i < tables.size() && !is_stopping(); ++i) {
    const std::string label = absl::StrCat("table ", i + 1, ": ");
    POSENC_RETURN_IF_ERROR(
        WithPrefix(label, ReadRequest(tables[i], requests[i])));
    const absl::StatusOr<int64_t> size = engine.CacheBytesFor(requests[i]);
    POSENC_RETURN_IF_ERROR(WithPrefix(label, size.status()));
    bytes += *size;
  }
  const int64_t capacity = engine.Info().cache().capacity_bytes();
  if (bytes > capacity) {
    return InvalidArgument("the tables take ", FormatBytes(bytes),
                           ", and the cache holds ", FormatBytes(capacity),
                           "; list fewer, or raise --cache-size");
  }
  for (size_t i = 0; i < requests.size() && !is_stopping(); ++i) {
    POSENC_RETURN_IF_ERROR(engine.Warm(requests[i], is_stopping));
  }
  return requests.size();
}

}  // namespace posenc
