#include "client/cli/flags/spec_files.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/json/from_json.h"
#include "core/formats/json/parse.h"
#include "core/models/checkpoint/hub_cache.h"

namespace posenc::cli {

absl::StatusOr<v1::EncodingSpec> ReadSpec(const std::string& json_or_path) {
  v1::EncodingSpec spec;
  if (absl::StartsWith(absl::StripAsciiWhitespace(json_or_path), "{")) {
    POSENC_RETURN_IF_ERROR(
        WithPrefix("--spec: ", FromJson(json_or_path, spec)));
    return spec;
  }
  const absl::StatusOr<std::string> json =
      ReadWholeFile(json_or_path, kMaxJsonBytes);
  POSENC_RETURN_IF_ERROR(WithPrefix("--spec: ", json.status()));
  POSENC_RETURN_IF_ERROR(
      WithPrefix(Quote(json_or_path) + ": ", FromJson(*json, spec)));
  return spec;
}

absl::StatusOr<v1::ResolveModelResponse> ReadModel(
    const Client& client, std::filesystem::path path,
    const std::string& layer_type) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    return absl::NotFoundError(absl::StrCat(
        "--model is ", Quote(path.string()),
        ", which does not exist; give a model's folder or its config.json"));
  }
  if (std::filesystem::is_directory(path, ignored)) {
    const absl::StatusOr<std::filesystem::path> folder = FindModelFolder(path);
    POSENC_RETURN_IF_ERROR(WithPrefix("--model: ", folder.status()));
    path = *folder / "config.json";
  }
  absl::StatusOr<std::string> config = ReadWholeFile(path, kMaxJsonBytes);
  POSENC_RETURN_IF_ERROR(WithPrefix("--model: ", config.status()));
  absl::StatusOr<v1::ResolveModelResponse> model =
      client.ResolveModel(*std::move(config), layer_type);
  if (model.ok() || absl::IsUnavailable(model.status())) return model;
  return WithPrefix(Quote(path.string()) + ": ", model.status());
}

}  // namespace posenc::cli
