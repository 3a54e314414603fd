#ifndef POSENC_CORE_STORE_PUBLICATION_H_
#define POSENC_CORE_STORE_PUBLICATION_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/store/draft.h"
#include "core/store/store.h"
#include "core/tensor/stream.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// The longest NewVersion.source.
inline constexpr size_t kMaxSourceBytes = 1024;

// Publishes one version. Call Begin(), then Append() or Supply() each declared
// tensor, then Step() until there is a result(). One thread at a time may call
// it, and none after a failure. Destroying it sooner publishes nothing.
//
// The file is written first, and then created under the next number. That never
// replaces a file, so of several publishers just one gets each number, and the
// others try the next.
class Publication {
 public:
  // Makes every check that does not need the tensors' values. `store` must
  // outlive the publication.
  static absl::StatusOr<Publication> Begin(
      Store& store, v1::NewVersion target,
      absl::Span<const v1::RoleTensor> tensors);

  // The target's rules, or else those inherited from the latest version.
  const v1::RowRules& rules() const;

  // Takes the next whole elements of a tensor, and no more than it has.
  absl::Status Append(v1::TensorRole role, ByteSpan bytes);

  // Has Step() read a whole tensor, in whole rows and in order.
  void Supply(v1::TensorRole role, std::unique_ptr<TensorSource> source);

  // Does a small amount of work, such as copying one chunk.
  absl::Status Step();

  // What it holds, beyond a few chunks.
  int64_t memory_bytes() const {
    return draft_ != nullptr ? draft_->file().memory_bytes() : 0;
  }

  // Set once the version is stored for good.
  const std::optional<v1::TableVersion>& result() const { return result_; }

 private:
  struct Copy {
    v1::TensorRole role;
    std::unique_ptr<TensorSource> source;
    int64_t next_row = 0;
  };

  Publication(Store& store, v1::NewVersion target)
      : store_(&store), target_(std::move(target)) {}

  // Lists the table's versions, and updates `highest_`, `searched_`, `earlier_`
  // and `latest_`.
  absl::Status ReadTableState();
  absl::Status FindEarlierAttempt(const std::vector<int64_t>& numbers);

  // The given tensors, and what `latest_` adds to them.
  Manifest Plan() const;
  bool DraftFollowsPlan() const;
  absl::Status StartDraft();

  absl::Status CopySome();
  absl::Status Commit();
  absl::Status CheckSameAsEarlier() const;
  absl::Status SyncAndSetResult(const StoredVersion& version);

  Store* store_;
  v1::NewVersion target_;
  std::map<v1::TensorRole, Manifest::Tensor> given_;

  int64_t highest_ = 0;   // The highest number known to be taken.
  int64_t searched_ = 0;  // No version up to this one has our request id.
  std::shared_ptr<const StoredVersion> earlier_;  // The version that has it.
  std::shared_ptr<const StoredVersion> latest_;   // Null if none is inherited.

  // Null if Begin() found that the request is a retry. Its values are then only
  // hashed, in `repeated_`, to compare them with the earlier version's.
  std::unique_ptr<Draft> draft_;
  std::map<v1::TensorRole, TensorDigester> repeated_;

  std::deque<Copy> copies_;
  std::optional<v1::TableVersion> result_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_PUBLICATION_H_
