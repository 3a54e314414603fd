#include "client/models/extend.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/models/hub.h"
#include "client/models/model_files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/checkpoint/checkpoint.h"
#include "core/models/extend/write.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;

// Hub repositories also hold the model in other formats, often in folders.
bool IsNeeded(const fs::path& file) {
  if (HoldsOtherWeights(file) ||
      absl::StartsWith(file.string(), "consolidated")) {
    return false;
  }
  // sentence-transformers keeps its last layers in folders such as 1_Pooling.
  return !file.has_parent_path() || absl::ascii_isdigit(file.string()[0]);
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  const fs::path inner =
      fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  const fs::path outer = fs::canonical(folder, ignored);
  return inner != outer &&
         std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end())
                 .first == outer.end();
}

absl::Status FetchWeights(const HubModel& model, const fs::path& folder,
                          const NewFolder& output,
                          v1::PlanExtensionResponse& plan) {
  absl::Status status =
      model.DownloadRest(IsNeeded, [&] { return output.CheckStop(); });
  const bool has_weights = Checkpoint::Open(folder).ok();
  if (has_weights && absl::IsUnavailable(status)) {
    plan.add_notes(
        "The hub did not answer, so the folder has only the files that were in "
        "the cache.");
    return absl::OkStatus();
  }
  if (!status.ok() || has_weights) return status;
  return absl::FailedPreconditionError(
      absl::StrCat("no safetensors weights of ", Quote(model.name()),
                   " are in the cache or can be downloaded; if it has only "
                   "pickled ones, load it in transformers and save it with "
                   "save_pretrained"));
}

}  // namespace

absl::Status ExtendModel(const std::string& name, const std::string& output,
                         NewFolder::ShouldStop should_stop,
                         v1::PlanExtensionResponse& plan) {
  POSENC_ASSIGN_OR_RETURN(const ModelConfig config, ReadModelConfig(name));
  if (config.path.filename() != "config.json") {
    return InvalidArgument(
        Quote(name),
        config.path.empty()
            ? " cannot be saved in the hub's cache; check HF_HOME"
            : " is not a model's folder; give the one with its config.json");
  }
  const fs::path source =
      config.path.has_parent_path() ? config.path.parent_path() : ".";
  if (IsInside(output, source)) {
    return InvalidArgument(Quote(output),
                           " is inside the source, which must not change; "
                           "choose a folder outside it");
  }
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<NewFolder> folder,
                          NewFolder::Create(output, std::move(should_stop)));
  std::error_code ignored;
  if (const std::optional<HubModel> model = HubModel::Parse(name);
      model && !fs::exists(name, ignored)) {
    POSENC_RETURN_IF_ERROR(FetchWeights(*model, source, *folder, plan));
  }
  return WriteExtendedModel(source, *folder, plan);
}

}  // namespace posenc
