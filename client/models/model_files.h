// Finds the config of the model that a user names, for the CLI and for Python.

#ifndef POSENC_CLIENT_MODELS_MODEL_FILES_H_
#define POSENC_CLIENT_MODELS_MODEL_FILES_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace posenc {

struct ModelConfig {
  std::string json;  // For ResolveModelRequest.config_json.

  // The file that it came from. Empty for a download that could not be saved.
  std::filesystem::path path;
};

// `name` is a config file, a GGUF file, a model's or a pipeline's folder, or
// ORG/NAME[@REVISION] on the Hugging Face hub. An existing path wins. It may
// block on the network.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& name);

}  // namespace posenc

#endif  // POSENC_CLIENT_MODELS_MODEL_FILES_H_
