#ifndef POSENC_CORE_BASE_PATH_H_
#define POSENC_CORE_BASE_PATH_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace posenc {

// Fails for "s3://bucket/x", which the system would take for a path in a folder
// called "s3:", and for "s3:/bucket/x", which path libraries make of it.
absl::Status CheckNotUrl(absl::string_view path);

// The same for the path in an environment variable, if it is set.
absl::Status CheckVariableIsNotUrl(const char* variable);

}  // namespace posenc

#endif  // POSENC_CORE_BASE_PATH_H_
