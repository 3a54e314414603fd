#include "server/limits/budget.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

// What is detected on a machine that has just these files.
Resources DetectWith(const std::map<std::string, std::string>& files) {
  const TempDir root;
  for (const auto& [name, content] : files) {
    const std::filesystem::path path = root.Path(name);
    create_directories(path.parent_path());
    std::ofstream(path) << content;
  }
  return Resources::Detect(root.Path(""));
}

TEST(ResourcesTest, AContainerOnCgroups2SeesItsLimits) {
  const Resources resources =
      DetectWith({{"proc/self/cgroup", "0::/\n"},
                  {"sys/fs/cgroup/memory.max", "536870912\n"},
                  {"sys/fs/cgroup/cpu.max", "50000 100000\n"}});
  EXPECT_EQ(resources.cgroup_bytes, 512 * kMiB);
  EXPECT_EQ(resources.processors, 1);
}

TEST(ResourcesTest, TheTightestLevelCounts) {
  EXPECT_EQ(DetectWith({{"proc/self/cgroup", "0::/pods/one/server\n"},
                        {"sys/fs/cgroup/pods/memory.max", "536870912\n"},
                        {"sys/fs/cgroup/pods/one/memory.max", "268435456\n"},
                        {"sys/fs/cgroup/pods/one/server/memory.max", "max\n"}})
                .cgroup_bytes,
            256 * kMiB);
}

TEST(ResourcesTest, AContainerOnCgroups1SeesItsLimitsAtTheMount) {
  const Resources resources = DetectWith(
      {{"proc/self/cgroup", "4:memory:/docker/f\n2:cpu,cpuacct:/docker/f\n"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n"},
       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n"},
       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(resources.cgroup_bytes, 256 * kMiB);
  EXPECT_EQ(resources.processors, 1);
}

TEST(ResourcesTest, NoLimitIsNoLimitInEitherVersion) {
  const Resources resources = DetectWith(
      {{"proc/self/cgroup", "4:memory:/\n2:cpu:/\n0::/\n"},
       {"sys/fs/cgroup/memory.max", "max\n"},
       {"sys/fs/cgroup/cpu.max", "max 100000\n"},
       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(resources.cgroup_bytes, std::nullopt);
  EXPECT_EQ(resources.processors, DetectWith({}).processors);
}

TEST(BudgetTest, ByDefaultAQuarterMoreStillFitsTheCgroup) {
  const Budget budget = ValueOf(Budget::Divide(
      {},
      {.processors = 8, .machine_bytes = 64 * kGiB, .cgroup_bytes = 5 * kGiB}));
  EXPECT_EQ(budget.memory_bytes, 4 * kGiB);
  EXPECT_EQ(budget.cache_bytes, kGiB);
  EXPECT_EQ(budget.threads, 8);
  EXPECT_EQ(budget.streams.calls, 512);
}

TEST(BudgetTest, EveryBudgetThatStartsHoldsItsPartsAndRoomForEachKindOfCall) {
  for (int64_t memory = 64 * kMiB; memory < 1024 * kGiB; memory += memory / 7) {
    const Budget budget = ValueOf(Budget::Divide({.memory_bytes = memory}, {}));
    EXPECT_LT(budget.cache_bytes + budget.streams.bytes +
                  budget.small_calls.bytes +
                  (budget.streams.waiting + budget.small_calls.waiting) *
                      budget.receive_window_bytes,
              memory);
    EXPECT_GE(Admission(budget.streams).most_for_one_call(),
              budget.WithWindow(kUploadBytes));
    EXPECT_GE(Admission(budget.small_calls).most_for_one_call(),
              budget.WithWindow(kSmallCallBytes));
    EXPECT_GE(budget.small_calls.calls, 1);
  }
}

TEST(BudgetTest, AWiderWindowIsChargedToEveryCall) {
  // This leaves 512 MiB for calls, and so 64 MiB for each queue.
  BudgetChoices choices = {.memory_bytes = 544 * kMiB,
                           .cache_bytes = 0,
                           .receive_window_bytes = 14 * kMiB};
  const Budget budget = ValueOf(Budget::Divide(choices, {}));
  EXPECT_EQ(budget.streams.waiting, 4);
  EXPECT_EQ(budget.small_calls.calls, 4);
  EXPECT_EQ(budget.WithWindow(kUploadBytes), 21 * kMiB);

  choices.receive_window_bytes = 17 * kMiB;
  EXPECT_THAT(Budget::Divide(choices, {}),
              IsInvalid("from 1 MiB to 16 MiB, or raise --memory"));
  choices.receive_window_bytes = 64 * kKiB;
  EXPECT_THAT(Budget::Divide(choices, {}), IsInvalid("--receive-window is 64"));
}

TEST(BudgetTest, TheDefaultWindowGrowsWithTheMemory) {
  const auto window_with = [](int64_t memory) {
    return ValueOf(Budget::Divide({.memory_bytes = memory}, {}))
        .receive_window_bytes;
  };
  EXPECT_EQ(window_with(512 * kMiB), kMiB);
  EXPECT_EQ(window_with(2 * kGiB), 4 * kMiB);
  EXPECT_EQ(window_with(64 * kGiB), 8 * kMiB);
}

TEST(BudgetTest, ACacheThatDoesNotFitIsRefused) {
  EXPECT_THAT(Budget::Divide({.memory_bytes = kGiB, .cache_bytes = kGiB}, {}),
              IsInvalid("--memory is 1 GiB", "lower --cache-size"));
  EXPECT_THAT(Budget::Divide({.cache_bytes = kGiB}, {.machine_bytes = 64 * kGiB,
                                                     .cgroup_bytes = kGiB}),
              IsInvalid("cgroup"));
}

}  // namespace
}  // namespace posenc
