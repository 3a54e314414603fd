// Models on the Hugging Face hub, and in its cache on this machine. The HF_*
// environment variables mean what they do to huggingface_hub.

#ifndef POSENC_CLIENT_MODELS_HUB_H_
#define POSENC_CLIENT_MODELS_HUB_H_

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/models/model_files.h"

namespace posenc {

class HubModel {
 public:
  // Nothing unless `text` has the form ORG/NAME[@REVISION].
  static std::optional<HubModel> Parse(const std::string& text);

  const std::string& name() const { return name_; }

  // The folder of this revision in the cache, if it is there.
  std::optional<std::filesystem::path> CachedFolder() const;

  // Downloads one small file, and saves it in the cache if it can. Gives
  // nothing if the model has no such file.
  absl::StatusOr<std::optional<ModelConfig>> Download(
      const std::string& file) const;

  // Downloads the files of the cached revision that are `wanted` and that the
  // cache lacks. Offline, it does nothing. `go_on` is called now and then, and
  // its error stops the download.
  absl::Status DownloadRest(
      absl::FunctionRef<bool(const std::filesystem::path&)> wanted,
      absl::FunctionRef<absl::Status()> go_on) const;

 private:
  HubModel(std::string name, std::string revision)
      : name_(std::move(name)), revision_(std::move(revision)) {}

  std::filesystem::path CacheFolder() const;
  std::filesystem::path Save(const std::string& commit, const std::string& file,
                             const std::string& bytes) const;

  std::string name_;
  std::string revision_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_MODELS_HUB_H_
