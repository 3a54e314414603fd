#include "client/models/model_files.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "client/models/hub.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/gguf.h"
#include "core/formats/io/file.h"
#include "core/formats/json/parse.h"
#include "core/models/checkpoint/hub_cache.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;

// Where a folder may have its config. The first that exists counts.
constexpr const char* kConfigFiles[] = {
    "config.json", "transformer/config.json", "params.json"};

// A GGUF file in the hub's cache, or an Ollama blob, need not have the suffix.
bool IsGguf(const fs::path& path) {
  std::error_code ignored;
  if (path.extension() == ".gguf") return true;
  if (!fs::is_regular_file(path, ignored)) {
    return false;  // A pipe is read once.
  }
  const absl::StatusOr<File> file = File::Open(path);
  std::string magic(4, ' ');
  return file.ok() && file->ReadAt(0, AsMutableBytes(magic)).ok() &&
         magic == "GGUF";
}

absl::StatusOr<ModelConfig> ReadConfigFile(const fs::path& path) {
  if (!IsGguf(path)) {
    POSENC_ASSIGN_OR_RETURN(std::string json,
                            ReadWholeFile(path, kMaxJsonBytes));
    return ModelConfig{std::move(json), path};
  }
  POSENC_ASSIGN_OR_RETURN(const nlohmann::json metadata, ReadGgufModel(path));
  if (!metadata.contains("general.architecture")) {
    return InvalidArgument(Quote(path.string()),
                           " has no general.architecture");
  }
  return ModelConfig{
      metadata.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
      path};
}

// The files that may hold the folder's config: one, unless it has several GGUF
// models or nothing.
std::vector<fs::path> ConfigsIn(const fs::path& folder) {
  std::error_code error;
  for (const char* name : kConfigFiles) {
    if (fs::exists(fs::symlink_status(folder / name, error))) {
      return {folder / name};
    }
  }
  std::vector<fs::path> models;
  for (fs::directory_iterator entry(folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    const bool is_later_part = absl::StrContains(name, "-of-0") &&
                               !absl::StrContains(name, "-00001-of-");
    if (absl::EndsWith(name, ".gguf") && !is_later_part &&
        !absl::StartsWith(name, "mmproj")) {
      models.push_back(entry->path());
    }
  }
  std::sort(models.begin(), models.end());
  return models;
}

absl::StatusOr<ModelConfig> ReadFolder(const fs::path& folder) {
  const std::vector<fs::path> found = ConfigsIn(folder);
  if (found.size() == 1) return ReadConfigFile(found[0]);
  if (!found.empty()) {
    return InvalidArgument(Quote(folder.string()), " holds ", found.size(),
                           " GGUF models; name one, such as ",
                           Quote(found[0].string()));
  }
  std::error_code ignored;
  return absl::NotFoundError(
      absl::StrCat(Quote(folder.string()),
                   fs::exists(folder / "model_index.json", ignored)
                       ? " is a pipeline with no transformer/config.json; name "
                         "the folder of "
                         "one of its parts"
                       : " has no config.json, params.json or GGUF file"));
}

absl::StatusOr<ModelConfig> ReadFromHub(const HubModel& model) {
  if (const auto cached = model.CachedFolder();
      cached && !ConfigsIn(*cached).empty()) {
    return ReadFolder(*cached);
  }
  for (const char* name : kConfigFiles) {
    POSENC_ASSIGN_OR_RETURN(std::optional<ModelConfig> config,
                            model.Download(name));
    if (config.has_value()) return *std::move(config);
  }
  return absl::NotFoundError(absl::StrCat(
      Quote(model.name()),
      " is not a path, and the hub has no config.json or params.json for it; "
      "check the name, or download its GGUF file and name that"));
}

}  // namespace

absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& name) {
  std::error_code ignored;
  if (fs::is_directory(name, ignored)) {
    POSENC_ASSIGN_OR_RETURN(const fs::path folder, FindModelFolder(name));
    return ReadFolder(folder);
  }
  if (fs::exists(name, ignored)) return ReadConfigFile(name);
  if (const std::optional<HubModel> model = HubModel::Parse(name)) {
    return ReadFromHub(*model);
  }
  return absl::NotFoundError(absl::StrCat(
      Quote(name),
      " does not exist; give a model's folder, its config.json, params.json or "
      "GGUF file, or its name on the hub as ORG/NAME"));
}

}  // namespace posenc
