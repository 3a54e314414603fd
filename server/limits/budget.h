// How the server's memory and processors are divided.

#ifndef POSENC_SERVER_LIMITS_BUDGET_H_
#define POSENC_SERVER_LIMITS_BUDGET_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "core/base/resources.h"
#include "server/limits/admission.h"

namespace posenc {

// The memory reserved for each call, on top of what its job declares. A small
// call holds one request and one response. A download holds two chunks, a third
// in gRPC, and the encoding's constants. An upload also holds a receive window
// and two requests.
inline constexpr int64_t kSmallCallBytes = 3 * kMiB;
inline constexpr int64_t kDownloadBytes = 4 * kMiB;
inline constexpr int64_t kUploadBytes = 8 * kMiB;

// How many times its size a message may take in memory, at worst. A position of
// one byte becomes an integer and then a double. In JSON, "1," also becomes a
// node of a tree, in a vector that doubles.
inline constexpr int64_t kSwellingFromProto = sizeof(int64_t) + sizeof(double);
inline constexpr int64_t kSwellingFromJson = 32;
inline constexpr int64_t kSwellingToJson = 8;

// What to reserve for a message that may swell to `swelling` times its size. A
// usual message is within the sizes above.
constexpr int64_t SwollenBytes(int64_t message_bytes, int64_t swelling) {
  return message_bytes > 64 * kKiB ? message_bytes * swelling : 0;
}

// The smallest receive window, which is the one that the sizes above allow for.
inline constexpr int64_t kMinReceiveWindowBytes = kMiB;

// The values of the server's flags. Unset ones are derived from Resources.
struct BudgetChoices {
  std::optional<int64_t> memory_bytes;
  std::optional<int64_t> cache_bytes;
  std::optional<int> threads;
  std::optional<int> max_streams;
  std::optional<int64_t> receive_window_bytes;
};

struct Budget {
  // Fails, naming the flags, if the choices do not fit.
  static absl::StatusOr<Budget> Divide(const BudgetChoices& choices,
                                       const Resources& resources);

  // What a gRPC call of one of the sizes above reserves, with this window.
  int64_t WithWindow(int64_t bytes) const {
    return bytes + receive_window_bytes - kMinReceiveWindowBytes;
  }

  int threads = 0;
  int64_t memory_bytes = 0;  // The program, the cache and the calls.
  int64_t cache_bytes = 0;
  int64_t call_bytes = 0;  // For streams, small calls and their queues.

  // The HTTP/2 flow-control window: how much a client may send before we read.
  // An upload moves about that much in a round trip. gRPC gives every call the
  // same window, so every call is charged for it, also while it is queued.
  int64_t receive_window_bytes = kMinReceiveWindowBytes;

  Admission::Limits streams;
  Admission::Limits small_calls;
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_BUDGET_H_
