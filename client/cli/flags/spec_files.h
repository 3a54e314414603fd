// Reads what --spec and --model name.

#ifndef POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_
#define POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"

namespace posenc::cli {

// Reads an EncodingSpec from JSON text, or from a file of it.
absl::StatusOr<v1::EncodingSpec> ReadSpec(const std::string& json_or_path);

// Finds the encoding of a model. `path` is its folder or its config.json.
absl::StatusOr<v1::ResolveModelResponse> ReadModel(
    const Client& client, std::filesystem::path path,
    const std::string& layer_type);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SPEC_FILES_H_
