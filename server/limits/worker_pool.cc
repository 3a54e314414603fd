#include "server/limits/worker_pool.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace posenc {

WorkerPool::WorkerPool(int threads, std::chrono::microseconds slow)
    : threads_in_a_set_(threads), slow_(slow) {
  for (int i = 0; i < 2 * threads; ++i) {
    threads_.emplace_back([this] { Work(); });
  }
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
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

    const Clock::time_point start = Clock::now();
    // What it holds goes now, and not under the lock.
    std::exchange(task.run, nullptr)();
    const Clock::time_point end = Clock::now();

    lock.lock();
    --running;
    Charge(task, start, end);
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
    if (running_[task->is_suspect()] == threads_in_a_set_) continue;
    if (next == tasks_.end() || rank(*task) < rank(*next)) next = task;
  }
  return next;
}

void WorkerPool::Charge(const Task& task, Clock::time_point start,
                        Clock::time_point end) {
  // Usage halves as time passes and ends at zero, so nobody waits for ever.
  constexpr std::chrono::milliseconds kHalfLife(200);
  if (const int64_t halvings = (end - last_halved_) / kHalfLife; halvings > 0) {
    last_halved_ += halvings * kHalfLife;
    std::erase_if(usages_, [&](const auto& entry) {
      const std::shared_ptr<Usage>& usage = entry.second;
      usage->time /= int64_t{1} << std::min<int64_t>(halvings, 62);
      return usage->time.count() == 0 && usage.use_count() == 1;
    });
  }

  // More than the quick steps that lie between a call's slow ones.
  constexpr int kProbation = 16;
  const auto taken = std::chrono::ceil<std::chrono::microseconds>(end - start);
  task.host->time += taken;
  Usage& connection = *task.connection;
  connection.time += taken;
  connection.probation =
      taken >= slow_ ? kProbation : std::max(connection.probation - 1, 0);
}

}  // namespace posenc
