// The flags that name a model and its layers.

#ifndef POSENC_CLIENT_CLI_FLAGS_MODEL_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_MODEL_FLAGS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"

namespace posenc::cli {

// A model's config, and the request for the layers that the flags choose.
struct OpenedModel {
  // An error names the model. Without `describe`, a model that has no spec
  // fails.
  absl::StatusOr<v1::ResolveModelResponse> Resolve(const Client& client,
                                                   bool describe) const;

  std::string name;  // For messages.
  std::filesystem::path folder;
  v1::ResolveModelRequest request;
};

struct ModelFlags {
  // Reads the config that --model names, which may mean a download.
  absl::StatusOr<OpenedModel> Open() const { return Open("--model", name); }

  // Reads another, for the same layers.
  absl::StatusOr<OpenedModel> Open(const std::string& flag,
                                   const std::string& other) const;

  std::string name;
  std::string layer_type;
  std::optional<int32_t> layer;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_MODEL_FLAGS_H_
