#ifndef POSENC_SERVER_PROGRAM_WARM_H_
#define POSENC_SERVER_PROGRAM_WARM_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/engine/engine.h"

namespace posenc {

// Caches the tables in the file at `path`: a JSON list of GetTableRequest, or
// just one. Returns how many. Before it builds any, it fails if one is wrong or
// they would not all fit. It stops early once `is_stopping` returns true.
absl::StatusOr<int> WarmTables(const std::string& path, Engine& engine,
                               absl::FunctionRef<bool()> is_stopping);

}  // namespace posenc

#endif  // POSENC_SERVER_PROGRAM_WARM_H_
