#include "server/limits/worker_pool.h"

#include <atomic>
#include <chrono>
#include <future>
#include <latch>
#include <string>
#include <vector>

#include "core/store/remote_wait.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc {
namespace {

// The order in which one thread runs a task of each of `peers`, which all
// arrive while it works for the first of them.
std::vector<std::string> OrderOf(const std::vector<std::string>& peers) {
  std::vector<std::string> order;
  std::promise<void> started;
  std::promise<void> all_queued;
  {
    WorkerPool pool(1, /*slow=*/std::chrono::hours(1));
    pool.Schedule(Caller::OfPeer(peers.front()), [&] {
      started.set_value();
      all_queued.get_future().wait();
    });
    started.get_future().wait();
    for (const std::string& peer : peers) {
      pool.Schedule(Caller::OfPeer(peer), [&] { order.push_back(peer); });
    }
    all_queued.set_value();
  }
  return order;
}

TEST(WorkerPoolTest, AnotherHostGoesFirstAndThenAnotherConnection) {
  EXPECT_THAT(
      OrderOf({"ipv4:a:1", "ipv4:a:1", "ipv4:a:2", "ipv4:b:1", "ipv4:c:1"}),
      testing::ElementsAre("ipv4:b:1", "ipv4:c:1", "ipv4:a:2", "ipv4:a:1",
                           "ipv4:a:1"));
}

TEST(WorkerPoolTest, ACallerWithSlowTasksCannotHoldEveryThread) {
  std::promise<void> hog_started;
  std::promise<void> other_ran;
  const std::shared_future<void> ran = other_ran.get_future();
  WorkerPool pool(1, /*slow=*/std::chrono::microseconds(0));
  const Caller hog = Caller::OfPeer("ipv4:a:1");
  pool.Schedule(hog, [] {});
  pool.Schedule(hog, [&] {
    hog_started.set_value();
    EXPECT_EQ(ran.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  });
  pool.Schedule(hog, [&] { ran.wait(); });
  hog_started.get_future().wait();
  pool.Schedule(Caller::OfPeer("ipv4:a:2"), [&] { other_ran.set_value(); });
  ran.wait();
}

TEST(WorkerPoolTest, TasksThatWaitForAStoreHoldNoThreadAndOnlySomeWaitLong) {
  constexpr int kTasks = 6;
  std::latch all_waiting(kTasks + 1);
  std::atomic<int> limited = 0;
  const Caller caller = Caller::OfPeer("ipv4:a:1");
  WorkerPool pool(1, WorkerPool::kSlowTask, /*most_waiting=*/4);
  for (int i = 0; i < kTasks; ++i) {
    pool.Schedule(caller, [&] {
      const RemoteWait wait;
      const RemoteWait nested;
      limited += WaitLimit::current() < absl::InfiniteFuture() ? 1 : 0;
      all_waiting.arrive_and_wait();
    });
  }
  all_waiting.arrive_and_wait();
  EXPECT_EQ(limited, 2);
}

TEST(WorkerPoolTest, EveryTaskRunsBeforeThePoolGoesAlsoThoseThatTasksAdd) {
  std::atomic<int> done = 0;
  {
    WorkerPool pool(4);
    for (int i = 0; i < 1000; ++i) {
      const Caller caller = Caller::OfPeer("ipv4:a:" + std::to_string(i % 7));
      pool.Schedule(caller,
                    [&, caller] { pool.Schedule(caller, [&] { ++done; }); });
    }
  }
  EXPECT_EQ(done, 1000);
}

}  // namespace
}  // namespace posenc
