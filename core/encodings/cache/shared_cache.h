#ifndef POSENC_CORE_ENCODINGS_CACHE_SHARED_CACHE_H_
#define POSENC_CORE_ENCODINGS_CACHE_SHARED_CACHE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace posenc {

// Whether a reader may want a value again soon.
enum class Access {
  kUsual,
  kScan,  // It is passing over more than the cache can hold.
};

// Immutable values under a byte budget. Thread-safe.
//
// A value stays, and counts against the budget, while any handle to it exists.
// So the budget is passed only while more than all of it is in use. Of the
// others, those that only scans have read go first, then those read once, then
// those read again; within each, the least recently used.
class SharedCache {
 public:
  struct Built {
    std::shared_ptr<const void> value;
    int64_t bytes = 0;
  };
  using Builder = absl::FunctionRef<absl::StatusOr<Built>()>;

  explicit SharedCache(int64_t capacity_bytes);

  // Returns a handle to the value of `key`, which may outlive the cache. On a
  // miss, `build` runs on this thread, and other callers with the same key wait
  // and share its result. An error is not kept.
  absl::StatusOr<std::shared_ptr<const void>> GetOrBuild(const std::string& key,
                                                         Access access,
                                                         Builder build);

  // The same if the value is there, and otherwise null. It waits for no build.
  std::shared_ptr<const void> Find(const std::string& key, Access access);

  int64_t capacity_bytes() const;
  int64_t resident_bytes() const;

 private:
  class State;

  std::shared_ptr<State> state_;  // Shared with the handles.
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CACHE_SHARED_CACHE_H_
