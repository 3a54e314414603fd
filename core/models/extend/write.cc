#include "core/models/extend/write.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file_error.h"
#include "core/formats/io/text_decoder.h"
#include "core/formats/json/edit.h"
#include "core/formats/json/parse.h"
#include "core/models/catalog.h"
#include "core/models/extend/limits.h"
#include "core/models/extend/weights.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;
using models::ConfigEdits;
using models::Json;

// The index of a model with very many experts is about 14 MiB.
constexpr int64_t kMaxEditedBytes = 64 * kMiB;
// Links between folders could lead in a circle.
constexpr int kMaxDepth = 8;

constexpr absl::string_view kOtherWeights[] = {
    ".ckpt",      ".gguf", ".h5", ".mlmodel", ".msgpack", ".onnx",
    ".onnx_data", ".ot",   ".pt", ".pth",     ".tflite"};

// The paths of its files from `folder`, without the records of git and the hub.
absl::StatusOr<std::set<fs::path>> ListFiles(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(
           folder, fs::directory_options::follow_directory_symlink, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (entry.depth() > kMaxDepth) {
      return InvalidArgument(
          Quote(entry->path().string()), " lies over ", kMaxDepth,
          " folders deep; remove it, or the link that leads there");
    }
    if (name == ".git" || name == ".cache") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored) || !entry->exists(ignored)) {
      // A broken link fails later, with its name.
      files.insert(entry->path().lexically_relative(folder));
    }
  }
  if (error) return FileError(error.value(), "read", Quote(folder.string()));
  return files;
}

// "a, b, c and 5 more".
std::string Some(std::vector<std::string> names) {
  const int64_t more = std::ssize(names) - 3;
  if (more > 0) names.resize(3);
  return Printable(
      absl::StrCat(absl::StrJoin(names, ", "),
                   more > 0 ? absl::StrCat(" and ", more, " more") : ""));
}

class ModelWriter {
 public:
  ModelWriter(fs::path source, const NewFolder& output,
              v1::PlanExtensionResponse& plan)
      : source_(std::move(source)), output_(output), plan_(plan) {}

  absl::Status Write() {
    POSENC_ASSIGN_OR_RETURN(const std::set<fs::path> files, ListFiles(source_));
    const bool has_weights = absl::c_any_of(files, [](const fs::path& name) {
      return IsShard(name) || IsIndex(name) || HoldsOtherWeights(name);
    });
    POSENC_ASSIGN_OR_RETURN(const std::vector<std::string> changed,
                            FindChangedTensors(has_weights));
    // The small files come first, so that a bad one fails at once.
    std::vector<fs::path> large;
    std::vector<fs::path> indices;
    std::vector<std::string> stale;
    for (const fs::path& name : files) {
      if (name == "config.json" ||
          absl::c_linear_search(models::kFilesWithLimits, name.string())) {
        POSENC_RETURN_IF_ERROR(WriteJson(name));
      } else if (!changed.empty() && HoldsOtherWeights(name)) {
        stale.push_back(name);
      } else {
        (!changed.empty() && IsIndex(name) ? indices : large).push_back(name);
      }
    }
    for (const fs::path& name : large) {
      if (changed.empty() || !IsShard(name)) {
        POSENC_RETURN_IF_ERROR(output_.AddCopy(name, source_ / name));
        continue;
      }
      POSENC_ASSIGN_OR_RETURN(
          growth_[name], models::WriteWeights(plan_, source_ / name, output_));
    }
    for (const fs::path& name : indices) {
      POSENC_RETURN_IF_ERROR(WriteJson(name));
    }
    if (!changed.empty()) {
      plan_.add_notes("These tensors are new: " + Some(changed) + ".");
    }
    if (!stale.empty()) {
      plan_.add_notes(
          "These files would hold the old tensors, and are left out: " +
          Some(stale) + ".");
    }
    return absl::OkStatus();
  }

 private:
  // macOS leaves a "._NAME" beside each file that it copies to a foreign disk.
  static bool IsAtTop(const fs::path& name) {
    return !name.has_parent_path() && !absl::StartsWith(name.string(), ".");
  }
  static bool IsShard(const fs::path& name) {
    return IsAtTop(name) && name.extension() == ".safetensors";
  }
  static bool IsIndex(const fs::path& name) {
    return IsAtTop(name) &&
           absl::StrContains(name.string(), ".safetensors.index.");
  }

  absl::StatusOr<std::vector<std::string>> FindChangedTensors(
      bool has_weights) {
    absl::StatusOr<Checkpoint> checkpoint = Checkpoint::Open(source_);
    if (checkpoint.ok()) return models::CheckWeights(plan_, *checkpoint);
    const bool needs_weights = absl::c_any_of(
        plan_.tensors(),
        [](const auto& edit) { return edit.has_interpolation(); });
    if (needs_weights || has_weights) return checkpoint.status();
    plan_.add_notes(
        "The source has no weights, so the new folder has none either.");
    return std::vector<std::string>();
  }

  absl::StatusOr<ConfigEdits> EditsOf(const fs::path& name, Json json) const {
    if (name == "config.json") return config_edits_;
    if (!IsIndex(name)) return models::EditLimits(name, std::move(json), plan_);
    std::set<Json> shards;
    for (const Json& shard : models::Field(json, "weight_map")) {
      shards.insert(shard);
    }
    models::Draft index(name, {{"metadata", models::Field(json, "metadata")}});
    const auto add = [&](const char* key, int64_t models::Growth::*field) {
      if (!index.Get(key).is_number_integer()) return;
      uint64_t total = index.Get(key).get<uint64_t>();
      for (const auto& [shard, growth] : growth_) {
        total += shards.contains(shard) ? growth.*field : 0;
      }
      index.Set(key, total);
    };
    add("metadata.total_size", &models::Growth::bytes);
    add("metadata.total_parameters", &models::Growth::parameters);
    return index.edits();
  }

  absl::Status WriteJson(const fs::path& name) {
    const std::string blame = Quote((source_ / name).string()) + ": ";
    POSENC_ASSIGN_OR_RETURN(const std::string bytes,
                            ReadWholeFile(source_ / name, kMaxEditedBytes));
    absl::StatusOr<Json> json = ParseJson(bytes, kMaxEditedBytes);
    POSENC_RETURN_IF_ERROR(WithPrefix(blame, json.status()));
    const absl::StatusOr<ConfigEdits> edits = EditsOf(name, *std::move(json));
    POSENC_RETURN_IF_ERROR(WithPrefix(blame, edits.status()));
    // transformers reads only UTF-8 with no byte-order mark.
    absl::StatusOr<std::string> text = DecodeText(bytes);
    for (const v1::ConfigEdit& edit : *edits) {
      if (text.ok()) {
        text = EditJson(*std::move(text), edit.key(), edit.value());
      }
      if (name != "config.json") *plan_.add_edits() = edit;
    }
    POSENC_RETURN_IF_ERROR(WithPrefix(blame, text.status()));
    POSENC_ASSIGN_OR_RETURN(File file, output_.AddFile(name));
    return file.WriteAt(0, AsBytes(*text));
  }

  fs::path source_;
  const NewFolder& output_;
  v1::PlanExtensionResponse& plan_;
  ConfigEdits config_edits_ = plan_.edits();
  std::map<std::string, models::Growth> growth_;  // By shard.
};

}  // namespace

bool HoldsOtherWeights(const fs::path& file) {
  const std::string name = file.filename();
  return absl::c_linear_search(kOtherWeights, file.extension().string()) ||
         (absl::StrContains(name, ".bin") &&
          (absl::StrContains(name, "model") ||
           absl::StrContains(name, "weight")));
}

absl::Status WriteExtendedModel(const fs::path& source, NewFolder& output,
                                v1::PlanExtensionResponse& plan) {
  POSENC_RETURN_IF_ERROR(ModelWriter(source, output, plan).Write());
  return output.Commit();
}

}  // namespace posenc
