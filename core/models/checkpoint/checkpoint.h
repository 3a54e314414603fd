#ifndef POSENC_CORE_MODELS_CHECKPOINT_CHECKPOINT_H_
#define POSENC_CORE_MODELS_CHECKPOINT_CHECKPOINT_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/safetensors.h"
#include "core/tensor/stream.h"

namespace posenc {

// The tensors of a saved model, by name. A shard is opened only when one of its
// tensors is asked for, and then only its header is read. One thread at a time
// may call it, and every error names the file.
class Checkpoint {
 public:
  // `path` is a model's folder or its folder in the Hugging Face cache, a
  // safetensors file, the index of a sharded checkpoint, or a .npy file, whose
  // one tensor has an empty name. A pickle is refused, with the way to convert
  // it.
  static absl::StatusOr<Checkpoint> Open(const std::string& path);

  // The file that lists the tensors.
  const std::filesystem::path& path() const { return path_; }

  // The config.json that belongs to the tensors, if there is one.
  const std::optional<std::filesystem::path>& config() const { return config_; }

  // A config.json beside the tensors that may be another model's, if any.
  const std::optional<std::filesystem::path>& unread_config() const {
    return unread_config_;
  }

  // Those that have data of their own, sorted.
  std::vector<std::string> Names() const;

  // Of tied weights, safetensors.torch.save_model stores one, and the metadata
  // maps each other name to that.
  const std::map<std::string, std::string>& ties() const { return ties_; }

  // One of Names(), or a name that is tied to one.
  bool Has(const std::string& name) const {
    return files_.contains(StoredName(name));
  }

  // Of a tensor that it Has(), whether or not its dtype can be read.
  absl::StatusOr<std::vector<int64_t>> ShapeOf(const std::string& name);

  // A tensor that it Has(), as a table: floating-point, of the shape [rows,
  // width]. A leading axis of length 1 is dropped. The source may outlive this.
  absl::StatusOr<std::unique_ptr<TensorSource>> OpenTable(
      const std::string& name);

 private:
  Checkpoint() = default;

  absl::Status ReadFile();
  absl::Status ReadIndex();
  void AddIfTie(const std::string& key, const std::string& value);
  std::string StoredName(const std::string& name) const;
  absl::StatusOr<const SafetensorsFile*> ShardOf(const std::string& name);

  std::filesystem::path path_;
  std::optional<std::filesystem::path> config_;
  std::optional<std::filesystem::path> unread_config_;
  std::map<std::string, std::string> ties_;
  std::map<std::string, std::string> files_;       // By tensor.
  std::map<std::string, SafetensorsFile> shards_;  // By file, once opened.
  std::shared_ptr<TensorSource> npy_;
};

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_CHECKPOINT_CHECKPOINT_H_
