#include "client/cli/flags/model_flags.h"

#include <utility>

#include "client/models/model_files.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc::cli {

absl::StatusOr<v1::ResolveModelResponse> OpenedModel::Resolve(
    const Client& client, bool describe) const {
  // The plain request comes first, since an older server knows no other.
  absl::StatusOr<v1::ResolveModelResponse> model =
      client.ResolveModelWith(request);
  if (describe && (absl::IsFailedPrecondition(model.status()) ||
                   absl::IsInvalidArgument(model.status()))) {
    v1::ResolveModelRequest described = request;
    described.set_describe(true);
    model = client.ResolveModelWith(described);
  }
  if (model.ok() || absl::IsUnavailable(model.status())) return model;
  return WithPrefix(name + ": ", model.status());
}

absl::StatusOr<OpenedModel> ModelFlags::Open(const std::string& flag,
                                             const std::string& other) const {
  absl::StatusOr<ModelConfig> config = ReadModelConfig(other);
  POSENC_RETURN_IF_ERROR(WithPrefix(flag + ": ", config.status()));
  std::error_code ignored;
  const bool is_local = std::filesystem::exists(other, ignored);
  OpenedModel model = {.name = Quote(is_local ? config->path.string() : other)};
  if (!config->path.empty()) {
    model.folder =
        std::filesystem::absolute(config->path, ignored).parent_path();
  }
  model.request.set_config_json(std::move(config->json));
  model.request.set_layer_type(layer_type);
  if (layer.has_value()) model.request.set_layer(*layer);
  return model;
}

}  // namespace posenc::cli
