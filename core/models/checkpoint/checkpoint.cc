#include "core/models/checkpoint/checkpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/limits.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/json/parse.h"
#include "core/formats/npy.h"
#include "core/models/checkpoint/hub_cache.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;

// The index of a model with very many experts is about 14 MiB.
constexpr int64_t kMaxIndexBytes = 64 * kMiB;

// What the weights in a folder may be called, the most wanted first. A pickle
// is chosen only to be refused for what it is.
constexpr std::array kWeightsPatterns = {
    "model.safetensors",
    "model.safetensors.index.json",
    "*.safetensors.index.json",
    "*.safetensors.index.*.json",  // A variant, such as fp16.
    "*.safetensors",
    "*.bin.index.json",
    "pytorch_model.bin",
    "*.bin.index.*.json",
    "*.pth",
    "*.pt",
    "*.ckpt",
    "*.bin",
    "*.npy"};

absl::StatusOr<fs::path> FindWeights(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (fs::directory_iterator entry(folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    // macOS leaves a "._NAME" beside each file that it copies to a foreign
    // disk.
    const std::string name = entry->path().filename();
    if (!absl::StartsWith(name, ".")) files.push_back(name);
  }
  if (error) {
    return InvalidArgument("cannot list ", Quote(folder.string()), ": ",
                           error.message());
  }
  std::sort(files.begin(), files.end());
  for (const char* pattern : kWeightsPatterns) {
    std::vector<std::string> found;
    for (const std::string& file : files) {
      if (fnmatch(pattern, file.c_str(), 0) == 0) found.push_back(file);
    }
    if (found.size() == 1) return folder / found.front();
    if (found.size() > 1) {
      return InvalidArgument(Quote(folder.string()), " holds ", found.size(),
                             " files such as ", Quote(found[0]), " and ",
                             Quote(found[1]), "; name the one to read");
    }
  }
  return absl::NotFoundError(absl::StrCat(
      Quote(folder.string()),
      " holds no weights; download the model's model.safetensors into it"));
}

// Another shape for the same bytes.
class ReshapedSource : public TensorSource {
 public:
  ReshapedSource(std::shared_ptr<TensorSource> source, v1::TensorInfo info)
      : source_(std::move(source)), info_(std::move(info)) {}

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    return source_->Read(offset, out);
  }

 private:
  std::shared_ptr<TensorSource> source_;
  v1::TensorInfo info_;
};

}  // namespace

absl::StatusOr<Checkpoint> Checkpoint::Open(const std::string& path) {
  POSENC_RETURN_IF_ERROR(CheckNotUrl(path));
  Checkpoint checkpoint;
  checkpoint.path_ = path;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (is_folder) {
    POSENC_ASSIGN_OR_RETURN(const fs::path folder, FindModelFolder(path));
    POSENC_ASSIGN_OR_RETURN(checkpoint.path_, FindWeights(folder));
  }
  POSENC_RETURN_IF_ERROR(checkpoint.path_.extension() == ".json"
                             ? checkpoint.ReadIndex()
                             : checkpoint.ReadFile());

  // Beside a file of another name, a config.json may be another model's.
  const fs::path config = checkpoint.path_.parent_path() / "config.json";
  const std::string name = checkpoint.path_.filename();
  if (checkpoint.npy_ == nullptr && fs::exists(config, ignored)) {
    const bool belongs = is_folder || absl::StartsWith(name, "model") ||
                         absl::StartsWith(name, "pytorch_model");
    (belongs ? checkpoint.config_ : checkpoint.unread_config_) = config;
  }
  return checkpoint;
}

absl::Status Checkpoint::ReadFile() {
  POSENC_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(path_));
  if (input.format == FileFormat::kNpy) {
    POSENC_ASSIGN_OR_RETURN(npy_, OpenNpy(input));
    files_[""] = path_;
    return absl::OkStatus();
  }
  POSENC_ASSIGN_OR_RETURN(SafetensorsFile file,
                          SafetensorsFile::Open(std::move(input)));
  for (const SafetensorsEntry& entry : file.entries()) {
    files_[entry.name] = path_;
  }
  for (const auto& [key, value] : file.metadata()) AddIfTie(key, value);
  shards_.emplace(path_, std::move(file));
  return absl::OkStatus();
}

absl::Status Checkpoint::ReadIndex() {
  POSENC_ASSIGN_OR_RETURN(const std::string bytes,
                          ReadWholeFile(path_, kMaxIndexBytes));
  const std::string blame = Quote(path_.string()) + ": ";
  const absl::StatusOr<nlohmann::json> index = ParseJson(bytes, kMaxIndexBytes);
  POSENC_RETURN_IF_ERROR(WithPrefix(blame, index.status()));
  const auto map = index->find("weight_map");
  if (map == index->end() || !map->is_object()) {
    return InvalidArgument(blame,
                           "it has no \"weight_map\"; give a model's folder, "
                           "its weights, or its model.safetensors.index.json");
  }
  for (const auto& [name, file] : map->items()) {
    if (!file.is_string() || absl::StrContains(file.get<std::string>(), '/')) {
      return InvalidArgument(blame, "the shard of ", Quote(name),
                             " is not the name of a file beside the index; "
                             "save the checkpoint again");
    }
    files_[name] = path_.parent_path() / file.get<std::string>();
  }
  const auto metadata = index->find("metadata");
  if (metadata != index->end() && metadata->is_object()) {
    for (const auto& [key, value] : metadata->items()) {
      if (value.is_string()) AddIfTie(key, value.get<std::string>());
    }
  }
  return absl::OkStatus();
}

void Checkpoint::AddIfTie(const std::string& key, const std::string& value) {
  if (!files_.contains(key) && files_.contains(value)) ties_[key] = value;
}

std::string Checkpoint::StoredName(const std::string& name) const {
  const auto tie = ties_.find(name);
  return tie == ties_.end() ? name : tie->second;
}

std::vector<std::string> Checkpoint::Names() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, file] : files_) names.push_back(name);
  return names;
}

absl::StatusOr<const SafetensorsFile*> Checkpoint::ShardOf(
    const std::string& name) {
  const std::string& file = files_.at(name);
  if (!shards_.contains(file)) {
    POSENC_ASSIGN_OR_RETURN(SafetensorsFile shard, SafetensorsFile::Open(file));
    shards_.emplace(file, std::move(shard));
  }
  const SafetensorsFile& shard = shards_.at(file);
  if (shard.Find(name) != nullptr) return &shard;
  return InvalidArgument(Quote(path_.string()), " puts ", Quote(name), " in ",
                         Quote(file),
                         ", which lacks it; download the checkpoint again");
}

absl::StatusOr<std::vector<int64_t>> Checkpoint::ShapeOf(
    const std::string& name) {
  if (npy_ != nullptr) {
    const auto& shape = npy_->info().shape();
    return std::vector<int64_t>(shape.begin(), shape.end());
  }
  POSENC_ASSIGN_OR_RETURN(const SafetensorsFile* shard,
                          ShardOf(StoredName(name)));
  return shard->Find(StoredName(name))->shape;
}

absl::StatusOr<std::unique_ptr<TensorSource>> Checkpoint::OpenTable(
    const std::string& name) {
  const std::string stored = StoredName(name);
  std::shared_ptr<TensorSource> source = npy_;
  if (source == nullptr) {
    POSENC_ASSIGN_OR_RETURN(const SafetensorsFile* shard, ShardOf(stored));
    POSENC_ASSIGN_OR_RETURN(source, shard->OpenTensor(stored));
  }
  const v1::TensorInfo& info = source->info();
  absl::Span<const int64_t> shape = info.shape();
  if (shape.size() == 3 && shape[0] == 1) shape.remove_prefix(1);
  if (!IsFloat(info.dtype()) || shape.size() != 2 || ElementCount(shape) == 0) {
    return InvalidArgument(
        Quote(files_.at(stored)), ": ",
        name.empty() ? "the array" : "the tensor " + Quote(name), " is ",
        FormatTensorInfo(info),
        "; a table is floating-point, [rows, width] or [1, rows, width], and "
        "not empty");
  }
  return std::make_unique<ReshapedSource>(source,
                                          MakeTensorInfo(info.dtype(), shape));
}

}  // namespace posenc
