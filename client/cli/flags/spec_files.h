// Reads what --spec names.

#ifndef POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_
#define POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_

#include <string>

#include "absl/status/statusor.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::cli {

// Reads an EncodingSpec from JSON text, or from a file of it.
absl::StatusOr<v1::EncodingSpec> ReadSpec(const std::string& json_or_path);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_
