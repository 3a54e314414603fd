#ifndef POSENC_SERVER_WORKER_POOL_H_
#define POSENC_SERVER_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace posenc {

// A fixed number of threads that run tasks in the order of their arrival. A
// call queues one step at a time, so calls take turns and the queue is no
// longer than their number. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);

  // Waits for every task, also those that tasks add meanwhile.
  ~WorkerPool();

  void Schedule(std::function<void()> task);

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;  // Guarded by mutex_.
  bool stopping_ = false;                    // Guarded by mutex_.
  std::vector<std::thread> threads_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_WORKER_POOL_H_
