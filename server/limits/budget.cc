#include "server/limits/budget.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

constexpr int64_t kProgramBytes = 32 * kMiB;
constexpr int64_t kMinCallBytes = 32 * kMiB;
constexpr int64_t kMinBytesBesidesCache = kProgramBytes + kMinCallBytes;

int64_t DefaultMemory(const BudgetChoices& choices,
                      const Resources& resources) {
  // Leaves room to go over the budget by a quarter.
  if (resources.cgroup_bytes) return *resources.cgroup_bytes / 5 * 4;
  return std::max(resources.machine_bytes / 2,
                  choices.cache_bytes.value_or(0) + 8 * kMinBytesBesidesCache);
}

}  // namespace

absl::StatusOr<Budget> Budget::Divide(const BudgetChoices& choices,
                                      const Resources& resources) {
  Budget budget;
  budget.threads = choices.threads.value_or(resources.processors);
  budget.memory_bytes =
      choices.memory_bytes.value_or(DefaultMemory(choices, resources));
  budget.cache_bytes = choices.cache_bytes.value_or(std::clamp<int64_t>(
      (budget.memory_bytes - kMinBytesBesidesCache) / 2, 0, kGiB));
  if (budget.memory_bytes - budget.cache_bytes < kMinBytesBesidesCache) {
    return InvalidArgument(
        "--memory is ", FormatBytes(budget.memory_bytes),
        choices.memory_bytes ? "" : ", four fifths of the cgroup's limit",
        ", but a cache of ", FormatBytes(budget.cache_bytes),
        " and the rest of the server need ",
        FormatBytes(budget.cache_bytes + kMinBytesBesidesCache), "; raise it",
        budget.cache_bytes > 0 ? ", or lower --cache-size" : "");
  }

  // Streams get five eighths. Small calls and each queue get one.
  budget.call_bytes = budget.memory_bytes - budget.cache_bytes - kProgramBytes;
  const int64_t eighth = budget.call_bytes / 8;
  const int64_t waiting = std::min<int64_t>(eighth / kReceiveWindowBytes, 4096);
  budget.streams = {
      .bytes = 5 * eighth,
      .calls = choices.max_streams.value_or(std::max(256, 64 * budget.threads)),
      .waiting = waiting};
  budget.small_calls = {
      .bytes = eighth, .calls = eighth / kSmallCallBytes, .waiting = waiting};
  return budget;
}

}  // namespace posenc
