#include "core/encodings/cache/shared_cache.h"

#include <array>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/store/remote_wait.h"

namespace posenc {
namespace {

// What the map, the list and the handles' bookkeeping take for one entry.
constexpr int64_t kEntryOverheadBytes = 512;

}  // namespace

// Uses std::mutex because ThreadSanitizer cannot see into a prebuilt Abseil.
class SharedCache::State : public std::enable_shared_from_this<State> {
 public:
  // In the order of eviction.
  enum Tier { kScanned, kReadOnce, kReadAgain, kTierCount };

  struct Entry {
    std::string key;
    Tier tier = kScanned;
    int64_t bytes = 0;

    // Empty while it is being built, and constant after that.
    std::optional<absl::StatusOr<std::shared_ptr<const void>>> result;

    // Handles, and callers waiting for one. At zero the entry is idle, and
    // `place` is where it stands in the queue of its tier.
    int users = 0;
    std::list<Entry*>::iterator place;
  };

  explicit State(int64_t capacity) : capacity_(capacity) {}

  int64_t capacity() const { return capacity_; }

  int64_t resident() const {
    const std::lock_guard lock(mutex_);
    return resident_;
  }

  // Returns the entry with its result. If that is OK, the caller is a user.
  std::shared_ptr<Entry> Acquire(const std::string& key, Access access,
                                 Builder build) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Entry>& slot = entries_[key];
    const bool missed = slot == nullptr;
    if (missed) slot = std::make_shared<Entry>(Entry{.key = key});
    std::shared_ptr<Entry> entry = slot;

    Use(*entry, access);
    if (!missed) {
      if (built_.wait_until(lock, absl::ToChronoTime(WaitLimit::current()),
                            [&] { return entry->result.has_value(); })) {
        return entry;
      }
      --entry->users;  // The builder is still one.
      return std::make_shared<Entry>(
          Entry{.result = absl::DeadlineExceededError(
                    "another call is still building the table")});
    }

    lock.unlock();
    absl::StatusOr<Built> built = build();
    lock.lock();
    if (built.ok()) {
      entry->result = std::move(built->value);
      entry->bytes = built->bytes + kEntryOverheadBytes;
      resident_ += entry->bytes;
    } else {
      entry->result = built.status();
      entries_.erase(key);
    }
    built_.notify_all();
    TrimAndUnlock(lock);
    return entry;
  }

  // Null, or else an entry with a value, of which the caller is a user.
  std::shared_ptr<Entry> AcquireIfBuilt(const std::string& key, Access access) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end() || !found->second->result) return nullptr;
    Use(*found->second, access);
    return found->second;
  }

  // Passes the caller's use of `entry` on to a handle.
  std::shared_ptr<const void> HandleTo(const std::shared_ptr<Entry>& entry) {
    return {(*entry->result)->get(),
            [state = shared_from_this(), entry](const void*) {
              state->Release(*entry);
            }};
  }

 private:
  void Use(Entry& entry, Access access) {
    const bool was_idle = entry.users++ == 0 && entry.result.has_value();
    if (was_idle) Dequeue(entry);
    if (access == Access::kUsual && entry.tier == kScanned) {
      entry.tier = kReadOnce;
    } else if (access == Access::kUsual && was_idle) {
      // Reads that overlap count as one, or a stream would promote its own.
      entry.tier = kReadAgain;
    }
  }

  void Release(Entry& entry) {
    std::unique_lock lock(mutex_);
    if (--entry.users > 0) return;
    Enqueue(entry);
    // Leave room for newcomers, or yesterday's tables would stay for ever.
    while (idle_bytes_[kReadAgain] > capacity_ / 2) {
      Entry& oldest = *idle_[kReadAgain].front();
      Dequeue(oldest);
      oldest.tier = kReadOnce;
      Enqueue(oldest);
    }
    TrimAndUnlock(lock);
  }

  void Enqueue(Entry& entry) {
    entry.place = idle_[entry.tier].insert(idle_[entry.tier].end(), &entry);
    idle_bytes_[entry.tier] += entry.bytes;
  }

  void Dequeue(Entry& entry) {
    idle_[entry.tier].erase(entry.place);
    idle_bytes_[entry.tier] -= entry.bytes;
  }

  // Evicts down to the budget, and frees the values outside the lock.
  void TrimAndUnlock(std::unique_lock<std::mutex>& lock) {
    std::vector<std::shared_ptr<Entry>> evicted;
    for (std::list<Entry*>& queue : idle_) {
      while (resident_ > capacity_ && !queue.empty()) {
        Entry& oldest = *queue.front();
        Dequeue(oldest);
        resident_ -= oldest.bytes;
        evicted.push_back(std::move(entries_.extract(oldest.key).mapped()));
      }
    }
    lock.unlock();
  }

  const int64_t capacity_;

  // Guards all below, and every Entry but for a result that is set.
  mutable std::mutex mutex_;
  std::condition_variable built_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  int64_t resident_ = 0;  // Of all entries, idle or not.
  std::array<std::list<Entry*>, kTierCount> idle_;  // Oldest first.
  std::array<int64_t, kTierCount> idle_bytes_ = {};
};

SharedCache::SharedCache(int64_t capacity_bytes)
    : state_(std::make_shared<State>(capacity_bytes)) {}

absl::StatusOr<std::shared_ptr<const void>> SharedCache::GetOrBuild(
    const std::string& key, Access access, Builder build) {
  const auto entry = state_->Acquire(key, access, build);
  if (!entry->result->ok()) return entry->result->status();
  return state_->HandleTo(entry);
}

std::shared_ptr<const void> SharedCache::Find(const std::string& key,
                                              Access access) {
  const auto entry = state_->AcquireIfBuilt(key, access);
  return entry == nullptr ? nullptr : state_->HandleTo(entry);
}

int64_t SharedCache::capacity_bytes() const { return state_->capacity(); }

int64_t SharedCache::resident_bytes() const { return state_->resident(); }

}  // namespace posenc
