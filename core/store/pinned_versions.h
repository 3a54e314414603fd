#ifndef POSENC_CORE_STORE_PINNED_VERSIONS_H_
#define POSENC_CORE_STORE_PINNED_VERSIONS_H_

#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/store/stored_version.h"

namespace posenc {

// The open versions of a bucket. A caller that gives a version's digest knows
// what it wants, so its call needs no request to the bucket. Thread-safe.
class PinnedVersions {
 public:
  using Version = std::shared_ptr<const StoredVersion>;

  explicit PinnedVersions(absl::Duration recheck_after)
      : recheck_after_(recheck_after) {}

  // The version with this digest if it is known, and otherwise what `open`
  // returns. When a known version is due, another thread checks it with `open`,
  // which may outlast the call. It stays if the bucket cannot be reached.
  absl::StatusOr<Version> Open(
      const std::string& name, int64_t number, const std::string& digest,
      const std::function<absl::StatusOr<Version>()>& open);

  void Remember(const Version& version);
  void Forget(const std::string& name, int64_t number);

 private:
  using Key = std::pair<std::string, int64_t>;

  struct Entry {
    Version version;
    absl::Time checked;
  };

  void Erase(const Key& key);  // Needs mutex_.

  const absl::Duration recheck_after_;

  std::mutex mutex_;  // Guards all below.
  std::map<Key, Entry> entries_;
  int64_t bytes_ = 0;

  // Last, because its destructor waits for the checks, which use the rest.
  std::list<std::shared_future<absl::StatusOr<Version>>> checks_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_PINNED_VERSIONS_H_
