#include "client/python/native/parallel.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

#include "client/python/native/step.h"
#include "core/base/limits.h"
#include "core/base/status.h"

namespace posenc {
namespace {

// Less work than this does not pay for starting a thread.
constexpr int64_t kMinBytesPerThread = 512 * kKiB;

// A long run keeps two threads from faulting in the same huge page. Several
// runs for each thread even out their shares.
constexpr int64_t kMinRunBytes = 128 * kKiB;
constexpr int64_t kMaxRunBytes = 4 * kMiB;
constexpr int64_t kRunsPerThread = 8;

// A power of two, because the table kernel works on such groups of rows.
int64_t RowsPerRun(const RowSplit& split) {
  const int64_t share =
      split.rows * split.row_bytes / (split.threads * kRunsPerThread);
  return std::bit_floor<uint64_t>(std::max<int64_t>(
      1, std::clamp(share, kMinRunBytes, kMaxRunBytes) / split.row_bytes));
}

}  // namespace

absl::StatusOr<int64_t> WriteInParallel(
    const RowSplit& split,
    absl::FunctionRef<absl::Status(int64_t, int64_t)> write) {
  const int64_t run = RowsPerRun(split);
  const int64_t threads = std::clamp<int64_t>(
      (split.rows - split.first) * split.row_bytes / kMinBytesPerThread, 1,
      split.threads);
  const auto start = std::chrono::steady_clock::now();
  std::atomic<int64_t> next = split.first;
  const auto take_runs = [&]() -> absl::Status {
    do {
      const int64_t first = next.fetch_add(run);
      if (first >= split.rows) break;
      POSENC_RETURN_IF_ERROR(write(first, std::min(run, split.rows - first)));
    } while (absl::FromChrono(std::chrono::steady_clock::now() - start) <
             split.time_limit);
    return absl::OkStatus();
  };

  std::vector<absl::Status> statuses(threads);
  std::vector<std::thread> helpers;
  try {
    for (int64_t i = 1; i < threads; ++i) {
      helpers.emplace_back(
          [&, i] { statuses[i] = CatchExceptions(take_runs); });
    }
  } catch (const std::exception&) {
    // The system has no more threads. Those that started do all the work.
  }
  statuses[0] = CatchExceptions(take_runs);
  for (std::thread& helper : helpers) helper.join();
  for (const absl::Status& status : statuses) POSENC_RETURN_IF_ERROR(status);
  return std::min(next.load(), split.rows);
}

}  // namespace posenc
