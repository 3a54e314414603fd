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

// By default, as wide as still leaves 32 places in a queue.
absl::StatusOr<int64_t> ChooseWindow(std::optional<int64_t> chosen,
                                     int64_t queue_bytes) {
  if (!chosen.has_value()) {
    return std::clamp(queue_bytes / 32 / kMiB * kMiB, kMinReceiveWindowBytes,
                      8 * kMiB);
  }
  // gRPC takes an int.
  const int64_t widest = std::min(queue_bytes / 4, kGiB);
  if (*chosen >= kMinReceiveWindowBytes && *chosen <= widest) return *chosen;
  return InvalidArgument(
      "--receive-window is ", FormatBytes(*chosen), "; use from ",
      FormatBytes(kMinReceiveWindowBytes), " to ",
      FormatBytes(widest / kMiB * kMiB),
      *chosen > widest && *chosen <= kGiB ? ", or raise --memory" : "");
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
  POSENC_ASSIGN_OR_RETURN(budget.receive_window_bytes,
                          ChooseWindow(choices.receive_window_bytes, eighth));
  const int64_t waiting =
      std::min<int64_t>(eighth / budget.receive_window_bytes, 4096);
  budget.streams = {
      .bytes = 5 * eighth,
      .calls = choices.max_streams.value_or(std::max(256, 64 * budget.threads)),
      .waiting = waiting};
  budget.small_calls = {.bytes = eighth,
                        .calls = eighth / budget.WithWindow(kSmallCallBytes),
                        .waiting = waiting};
  return budget;
}

}  // namespace posenc
