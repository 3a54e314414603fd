#include "core/store/pinned_versions.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/store/remote_wait.h"

namespace posenc {
namespace {

// Several hundred versions. Their rows are in the table cache.
constexpr int64_t kMaxPinnedBytes = 8 * kMiB;

// A call that could be served from the cache does not wait long for a check.
constexpr absl::Duration kLongestWaitForCheck = absl::Seconds(1);
constexpr absl::Duration kLongestCheck = absl::Seconds(10);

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
    const std::function<absl::StatusOr<Version>()>& open) {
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
  checks_.remove_if([](const auto& check) {
    return check.wait_for(std::chrono::seconds(0)) !=
           std::future_status::timeout;
  });
  const auto check = checks_.emplace_back(std::async([=, this] {
    const WaitLimit limit(now + kLongestCheck);
    absl::StatusOr<Version> current = open();
    if (!current.ok() && !absl::IsUnavailable(current.status())) {
      Forget(name, number);
    }
    return current;
  }));
  lock.unlock();

  const RemoteWait wait;
  const absl::Time end =
      std::min(now + kLongestWaitForCheck, WaitLimit::current());
  if (check.wait_until(absl::ToChronoTime(end)) ==
          std::future_status::timeout ||
      absl::IsUnavailable(check.get().status())) {
    return known;
  }
  return check.get();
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
