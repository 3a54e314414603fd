// The header of a version's file, which docs/reference/store.md specifies.

#ifndef POSENC_CORE_STORE_MANIFEST_H_
#define POSENC_CORE_STORE_MANIFEST_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "core/store/storage.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// The format that this release writes, and the newest that it reads.
inline constexpr int kStoreFormat = 1;

// Each checksum covers this much of a tensor.
inline constexpr int64_t kStoredBlockBytes = 256 * kKiB;

struct Manifest {
  struct Tensor {
    int64_t bytes() const;

    v1::TensorInfo info;
    int64_t offset = 0;  // In the file.
    std::string sha256;
    std::vector<uint64_t> checksums;
  };

  // Fails with kDataLoss if the header is damaged or does not fit the file, and
  // with kFailedPrecondition if its format is newer. Errors call it `label`.
  static absl::StatusOr<Manifest> Read(const Storage::File& file,
                                       const std::string& label);

  // Sets each tensor's offset, and returns the file's header. Its size does not
  // depend on the values of digests and checksums.
  absl::StatusOr<std::string> LayOut();

  // The SHA-256 of the tensors and the rules.
  std::string Digest() const;

  // A deleted version leaves a tombstone: a file with no tensors.
  bool is_tombstone() const { return tensors.empty(); }

  std::map<v1::TensorRole, Tensor> tensors;
  v1::RowRules rules;
  std::string source;
  std::string create_time;
  std::string request_id;
};

// Row rules as metadata. Only those that are set have an entry, so that a new
// rule changes no old digest.
std::map<std::string, std::string> RuleEntries(const v1::RowRules& rules);

// The reverse. It skips what it cannot read.
v1::RowRules ReadRules(const std::map<std::string, std::string>& metadata);

// The content of a store's format file. A version's file with this content
// counts as a tombstone.
std::string FormatFileText();

// Checks a file's format number. Errors call the file `label`.
absl::Status CheckStoreFormat(absl::string_view number,
                              const std::string& label);

// The kDataLoss error for a damaged version. It says how to recover.
absl::Status Damaged(absl::string_view label, absl::string_view cause);

// For Manifest::create_time. It always has the same length.
std::string TimeNow();

}  // namespace posenc

#endif  // POSENC_CORE_STORE_MANIFEST_H_
