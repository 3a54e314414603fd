// How the server's memory and processors are divided.

#ifndef POSENC_SERVER_LIMITS_BUDGET_H_
#define POSENC_SERVER_LIMITS_BUDGET_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "server/limits/admission.h"
#include "server/limits/resources.h"

namespace posenc {

// What a call is taken to hold, besides what its job declares. A small call has
// one request and one response. A download has two chunks, one in the transport
// and a plan. An upload also has a window and two requests.
inline constexpr int64_t kSmallCallBytes = 3 * kMiB;
inline constexpr int64_t kDownloadBytes = 4 * kMiB;
inline constexpr int64_t kUploadBytes = 8 * kMiB;

// What a client may send before we read, and so what a waiting call may hold.
inline constexpr int64_t kReceiveWindowBytes = kMiB;

// What an operator chose. The rest follows from the resources.
struct BudgetChoices {
  std::optional<int64_t> memory_bytes;
  std::optional<int64_t> cache_bytes;
  std::optional<int> threads;
  std::optional<int> max_streams;
};

struct Budget {
  // Fails, naming the flags, if the choices do not fit.
  static absl::StatusOr<Budget> Divide(const BudgetChoices& choices,
                                       const Resources& resources);

  int threads = 0;
  int64_t memory_bytes = 0;  // The program, the cache and the calls.
  int64_t cache_bytes = 0;
  int64_t call_bytes = 0;  // All of those below.
  Admission::Limits streams;
  Admission::Limits small_calls;
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_BUDGET_H_
