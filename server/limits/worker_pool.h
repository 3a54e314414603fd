#ifndef POSENC_SERVER_LIMITS_WORKER_POOL_H_
#define POSENC_SERVER_LIMITS_WORKER_POOL_H_

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "absl/time/time.h"
#include "server/limits/caller.h"

namespace posenc {

// Threads that callers share fairly. Thread-safe.
//
// The next task is one of the caller whose tasks have lately taken the least
// time, and among equals the oldest. A task cannot be interrupted, so a
// connection with slow tasks moves to a second set of threads, where it keeps
// only its like waiting.
//
// A task in a RemoteWait does not count as running, and another thread takes
// its place. It still holds its call's memory. So once `most_waiting` waits
// have each lasted a second, further ones fail at once.
class WorkerPool {
 public:
  static constexpr std::chrono::milliseconds kSlowTask{50};

  // There are `threads` in each set. A task is slow if it takes `slow` or more.
  explicit WorkerPool(
      int threads, std::chrono::microseconds slow = kSlowTask,
      int64_t most_waiting = std::numeric_limits<int64_t>::max());

  // Waits for every task, also those that tasks add meanwhile.
  ~WorkerPool();

  void Schedule(const Caller& caller, std::function<void()> task);

 private:
  using Clock = std::chrono::steady_clock;

  // Of a host or a connection.
  struct Usage {
    std::chrono::microseconds time{};
    int probation = 0;  // The quick tasks that it owes after a slow one.
  };

  struct Task {
    bool is_suspect() const { return connection->probation > 0; }

    std::shared_ptr<Usage> host;
    std::shared_ptr<Usage> connection;
    std::function<void()> run;
  };

  class Turn;

  void Work();

  // These need mutex_.
  std::shared_ptr<Usage> UsageOf(const std::string& name);
  std::deque<Task>::iterator NextTask();
  void Charge(const Task& task, Clock::duration time);

  const int threads_in_a_set_;
  const std::chrono::microseconds slow_;
  const int64_t most_waiting_;

  std::mutex mutex_;  // Guards all below, and every Usage.
  std::condition_variable changed_;
  std::deque<Task> tasks_;  // A call queues one at a time. Oldest first.
  std::array<int, 2> running_ = {};  // By is_suspect().
  std::list<absl::Time> waits_;      // When each began. Oldest first.
  std::unordered_map<std::string, std::shared_ptr<Usage>> usages_;
  Clock::time_point last_halved_ = Clock::now();
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_WORKER_POOL_H_
