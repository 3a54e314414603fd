#ifndef POSENC_CORE_STORE_STORED_VERSION_H_
#define POSENC_CORE_STORE_STORED_VERSION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/store/manifest.h"
#include "core/store/storage.h"
#include "core/tensor/stream.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// One version of a table. It keeps its file open, so it never reads other rows,
// whatever is published or deleted meanwhile. Thread-safe.
class StoredVersion : public std::enable_shared_from_this<StoredVersion> {
 public:
  StoredVersion(const std::string& name, int64_t number, Manifest manifest,
                std::shared_ptr<const Storage::File> file);

  const v1::TableVersion& info() const { return info_; }
  const v1::RowRules& rules() const { return info_.rules(); }
  const Manifest& manifest() const { return manifest_; }
  bool is_remote() const { return file_->is_remote(); }

  // "gpt2@3".
  std::string label() const;

  bool Has(v1::TensorRole role) const {
    return manifest_.tensors.contains(role);
  }

  // The dtype and shape [rows, dim] of a tensor. Fails with kNotFound, saying
  // what the version does hold.
  absl::StatusOr<v1::TensorInfo> Find(v1::TensorRole role) const;

  // The raw bytes of a tensor that it Has(), straight from its file. A read
  // fails with kDataLoss if a block that it touches has a wrong checksum. The
  // source keeps the version alive.
  std::unique_ptr<TensorSource> Read(v1::TensorRole role) const;

  // The same, for small reads all over a tensor. It reads each block whole only
  // once, and after that little more than the bytes that are asked for. It
  // holds about 2 MiB at most.
  std::unique_ptr<TensorSource> ReadScattered(v1::TensorRole role) const;

 private:
  class Source;
  class SequentialSource;
  class ScatteredSource;

  Manifest manifest_;
  v1::TableVersion info_;
  std::shared_ptr<const Storage::File> file_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_STORED_VERSION_H_
