#include "server/limits/worker_pool.h"

#include <algorithm>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "core/store/remote_wait.h"

namespace posenc {

// One run of a task. It gives up its place while it waits for an object store.
class WorkerPool::Turn : public RemoteWait::Listener {
 public:
  Turn(WorkerPool& pool, int& running) : pool_(pool), running_(running) {
    RemoteWait::SetListener(this);
  }
  ~Turn() override { RemoteWait::SetListener(nullptr); }

  Clock::duration time_at_work() const {
    return worked_ + (Clock::now() - resumed_);
  }

 private:
  absl::Time OnWaitBegin() override {
    worked_ = time_at_work();
    const std::lock_guard lock(pool_.mutex_);
    std::list<absl::Time>& waits = pool_.waits_;
    wait_ = waits.insert(waits.end(), absl::Now());
    --running_;
    if (!pool_.stopping_ &&
        pool_.threads_.size() < 2 * pool_.threads_in_a_set_ + waits.size()) {
      try {
        pool_.threads_.emplace_back([&pool = pool_] { pool.Work(); });
      } catch (const std::system_error&) {
        // Other tasks then wait for a thread.
      }
    }
    if (!pool_.tasks_.empty()) pool_.changed_.notify_one();
    if (std::ssize(waits) <= pool_.most_waiting_) return absl::InfiniteFuture();
    return *std::next(waits.begin(), pool_.most_waiting_ - 1) +
           absl::Seconds(1);
  }

  // It goes on at once, even if its set is full.
  void OnWaitEnd() override {
    resumed_ = Clock::now();
    const std::lock_guard lock(pool_.mutex_);
    pool_.waits_.erase(wait_);
    ++running_;
  }

  WorkerPool& pool_;
  int& running_;
  std::list<absl::Time>::iterator wait_;
  Clock::duration worked_{};
  Clock::time_point resumed_ = Clock::now();
};

WorkerPool::WorkerPool(int threads, std::chrono::microseconds slow,
                       int64_t most_waiting)
    : threads_in_a_set_(threads),
      slow_(slow),
      most_waiting_(std::max<int64_t>(most_waiting, 1)) {
  for (int i = 0; i < 2 * threads; ++i) {
    threads_.emplace_back([this] { Work(); });
  }
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;  // No thread is added from now on.
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Schedule(const Caller& caller, std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(
      {UsageOf(caller.host), UsageOf(caller.connection), std::move(task)});
  const bool can_start =
      running_[tasks_.back().is_suspect()] < threads_in_a_set_;
  lock.unlock();
  if (can_start) changed_.notify_one();
}

void WorkerPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto next = NextTask();
    if (next == tasks_.end()) {
      // What is left belongs to the threads that are still busy.
      if (stopping_) return;
      changed_.wait(lock);
      continue;
    }
    Task task = std::move(*next);
    tasks_.erase(next);
    int& running = running_[task.is_suspect()];
    ++running;
    // The last charge may have moved tasks to the other set.
    if (NextTask() != tasks_.end()) changed_.notify_one();
    lock.unlock();

    Turn turn(*this, running);
    // What it holds goes now, and not under the lock.
    std::exchange(task.run, nullptr)();
    const Clock::duration time = turn.time_at_work();

    lock.lock();
    --running;
    Charge(task, time);
  }
}

std::shared_ptr<WorkerPool::Usage> WorkerPool::UsageOf(
    const std::string& name) {
  std::shared_ptr<Usage>& usage = usages_[name];
  if (usage == nullptr) usage = std::make_shared<Usage>();
  return usage;
}

std::deque<WorkerPool::Task>::iterator WorkerPool::NextTask() {
  const auto rank = [](const Task& task) {
    return std::tie(task.host->time, task.connection->time);
  };
  auto next = tasks_.end();
  for (auto task = tasks_.begin(); task != tasks_.end(); ++task) {
    if (running_[task->is_suspect()] >= threads_in_a_set_) continue;
    if (next == tasks_.end() || rank(*task) < rank(*next)) next = task;
  }
  return next;
}

void WorkerPool::Charge(const Task& task, Clock::duration time) {
  // Usage halves as time passes and ends at zero, so nobody waits for ever.
  constexpr std::chrono::milliseconds kHalfLife(200);
  if (const int64_t halvings = (Clock::now() - last_halved_) / kHalfLife;
      halvings > 0) {
    last_halved_ += halvings * kHalfLife;
    std::erase_if(usages_, [&](const auto& entry) {
      const std::shared_ptr<Usage>& usage = entry.second;
      usage->time /= int64_t{1} << std::min<int64_t>(halvings, 62);
      return usage->time.count() == 0 && usage.use_count() == 1;
    });
  }

  // More than the quick steps that lie between a call's slow ones.
  constexpr int kProbation = 16;
  const auto taken = std::chrono::ceil<std::chrono::microseconds>(time);
  task.host->time += taken;
  Usage& connection = *task.connection;
  connection.time += taken;
  connection.probation =
      taken >= slow_ ? kProbation : std::max(connection.probation - 1, 0);
}

}  // namespace posenc
