#include "core/store/pinned_versions.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/store/remote_wait.h"

namespace posenc {
namespace {

// Several hundred versions. Their rows are in the table cache.
constexpr int64_t kMaxPinnedBytes = 8 * kMiB;

// A call that could be served from the cache waits no longer for a check.
constexpr absl::Duration kLongestRecheck = absl::Seconds(1);

// Its checksums, and about as much as an open file keeps of its first bytes.
int64_t BytesOf(const StoredVersion& version) {
  int64_t bytes = 20 * kKiB;
  for (const auto& [role, tensor] : version.manifest().tensors) {
    bytes += tensor.checksums.size() * sizeof(uint64_t);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<PinnedVersions::Version> PinnedVersions::Open(
    const std::string& name, int64_t number, const std::string& digest,
    absl::FunctionRef<absl::StatusOr<Version>()> open) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find({name, number});
  if (found == entries_.end() ||
      found->second.version->info().digest() != digest) {
    lock.unlock();
    return open();
  }
  Version known = found->second.version;
  const absl::Time now = absl::Now();
  if (now - found->second.checked < recheck_after_) return known;
  found->second.checked = now;  // So that other callers do not wait as well.
  lock.unlock();

  const WaitLimit limit(now + kLongestRecheck);
  absl::StatusOr<Version> current = open();
  if (absl::IsUnavailable(current.status())) return known;
  if (!current.ok()) Forget(name, number);
  return current;
}

void PinnedVersions::Remember(const Version& version) {
  const Key key = {version->info().name(), version->info().version()};
  const std::lock_guard lock(mutex_);
  Erase(key);
  entries_[key] = {version, absl::Now()};
  bytes_ += BytesOf(*version);
  while (bytes_ > kMaxPinnedBytes) {
    // A version in use has been checked lately.
    Erase(std::min_element(entries_.begin(), entries_.end(),
                           [](const auto& a, const auto& b) {
                             return a.second.checked < b.second.checked;
                           })
              ->first);
  }
}

void PinnedVersions::Forget(const std::string& name, int64_t number) {
  const std::lock_guard lock(mutex_);
  Erase({name, number});
}

void PinnedVersions::Erase(const Key& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  bytes_ -= BytesOf(*found->second.version);
  entries_.erase(found);
}

}  // namespace posenc
