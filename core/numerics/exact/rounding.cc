#include "core/numerics/exact/rounding.h"

#include <atomic>
#include <bit>

#include "core/tensor/dtype.h"

namespace posenc {
namespace {

std::atomic<int64_t> slow_path_count = 0;

}  // namespace

double RoundCorrectly(v1::Dtype dtype,
                      absl::FunctionRef<Estimate(int bits)> estimate) {
  // The hardest values, cosines of tiny angles near a rounding tie, need 1024
  // bits. The cap only stops a faulty `estimate` from hanging a server.
  constexpr int kMaxBits = 1 << 14;
  slow_path_count.fetch_add(1, std::memory_order_relaxed);
  for (int bits = 2 * kGuardBits;; bits *= 2) {
    const auto [value, error] = estimate(bits);
    const double low = RoundToDtype(dtype, (value - error).ToOddDouble());
    const double high = RoundToDtype(dtype, (value + error).ToOddDouble());
    // Compares bits, because the sign of a zero has to be decided too.
    if (std::bit_cast<uint64_t>(low) == std::bit_cast<uint64_t>(high) ||
        bits >= kMaxBits) {
      return high;
    }
  }
}

int64_t SlowPathCount() {
  return slow_path_count.load(std::memory_order_relaxed);
}

}  // namespace posenc
