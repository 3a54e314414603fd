// How a wait for an object store reaches the code that runs a job, which is
// many calls further up the stack.

#ifndef POSENC_CORE_STORE_REMOTE_WAIT_H_
#define POSENC_CORE_STORE_REMOTE_WAIT_H_

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace posenc {

// While it exists, this thread's waits for an object store fail with
// kUnavailable at `deadline`, or at that of an outer limit if it is sooner.
class WaitLimit {
 public:
  explicit WaitLimit(absl::Time deadline)
      : outer_(std::exchange(current_, std::min(current_, deadline))) {}
  WaitLimit(const WaitLimit&) = delete;
  WaitLimit& operator=(const WaitLimit&) = delete;
  ~WaitLimit() { current_ = outer_; }

  // The limit for a call that starts now. It leaves time for the error to
  // arrive before the call's own deadline.
  static absl::Time Before(absl::Time call_deadline) {
    return call_deadline - std::clamp((call_deadline - absl::Now()) / 5,
                                      absl::ZeroDuration(),
                                      absl::Milliseconds(500));
  }

  static absl::Time current() { return current_; }

 private:
  static inline thread_local absl::Time current_ = absl::InfiniteFuture();

  absl::Time outer_;
};

// Marks the time in which this thread waits for an object store. They may nest.
class RemoteWait {
 public:
  // A thread pool implements this, to run other tasks meanwhile.
  class Listener {
   public:
    virtual ~Listener() = default;

    // Returns when the wait must end.
    virtual absl::Time OnWaitBegin() = 0;
    virtual void OnWaitEnd() = 0;
  };

  // For this thread's waits from now on. It may be null.
  static void SetListener(Listener* listener) { current_ = listener; }

  RemoteWait()
      : listener_(std::exchange(current_, nullptr)),
        limit_(listener_ != nullptr ? listener_->OnWaitBegin()
                                    : absl::InfiniteFuture()) {}
  ~RemoteWait() {
    current_ = listener_;
    if (listener_ != nullptr) listener_->OnWaitEnd();
  }

 private:
  static inline thread_local Listener* current_ = nullptr;

  Listener* listener_;
  WaitLimit limit_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_REMOTE_WAIT_H_
