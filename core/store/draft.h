// Writing a version's file.

#ifndef POSENC_CORE_STORE_DRAFT_H_
#define POSENC_CORE_STORE_DRAFT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/sha256.h"
#include "core/store/manifest.h"
#include "core/store/storage.h"
#include "core/store/stored_version.h"

namespace posenc {

// Checks that one tensor's values are finite, and computes its checksums and
// SHA-256, as its bytes arrive.
class TensorDigester {
 public:
  TensorDigester(v1::TensorRole role, const v1::TensorInfo& info)
      : role_(role), tensor_{.info = info} {}

  // Takes the next whole elements. Fails, giving the row and channel, if one is
  // not finite.
  absl::Status Add(ByteSpan bytes);

  int64_t bytes_added() const { return bytes_added_; }
  bool is_complete() const { return bytes_added_ == tensor_.bytes(); }

  // With its digest and checksums, once it is complete.
  const Manifest::Tensor& tensor() const { return tensor_; }

 private:
  v1::TensorRole role_;
  Manifest::Tensor tensor_;
  int64_t bytes_added_ = 0;
  Sha256 sha256_;
  std::vector<std::byte> block_;  // The incomplete last block.
};

// A version's file before it has a number.
class Draft {
 public:
  // `manifest` needs neither digests nor checksums. If a tensor does have a
  // digest, as an inherited one does, Seal() checks that the bytes match it.
  static absl::StatusOr<std::unique_ptr<Draft>> Create(Storage& storage,
                                                       Manifest manifest);

  // Writes the next bytes of a tensor. The tensors may come in any order.
  absl::Status Append(v1::TensorRole role, ByteSpan bytes);

  // Once every tensor is complete, writes the header and flushes the file.
  absl::Status Seal();

  bool is_sealed() const { return sealed_ != nullptr; }
  Storage::NewFile& file() const { return *file_; }
  const Manifest& manifest() const { return manifest_; }

  // Opens the sealed file as if it were published under this name and number.
  std::shared_ptr<const StoredVersion> As(const std::string& name,
                                          int64_t number) const;

 private:
  Draft(Manifest manifest, std::unique_ptr<Storage::NewFile> file);

  Manifest manifest_;
  std::unique_ptr<Storage::NewFile> file_;
  std::map<v1::TensorRole, TensorDigester> digesters_;
  std::shared_ptr<const Storage::File> sealed_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_DRAFT_H_
