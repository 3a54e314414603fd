// The slow path: correct rounding by raising the precision until the result is
// certain (Ziv's strategy).

#ifndef POSENC_CORE_NUMERICS_EXACT_ROUNDING_H_
#define POSENC_CORE_NUMERICS_EXACT_ROUNDING_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/numerics/exact/real.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// A formula evaluated with n bits must be right to n - kGuardBits. The worst of
// ours, a ramp between two nearly equal doubles, loses about 100.
inline constexpr int kGuardBits = 128;

// About one value in 30 million needs the slow path by chance. Once a kernel
// has needed it this often in one call, that is not chance, so the kernel
// switches to more accurate arithmetic of its own.
inline constexpr int kChanceDoubts = 2;

// A value, and a bound on its distance from the true value.
struct Estimate {
  Real value;
  Real error;
};

// Returns the true value, rounded once to the floating-point `dtype`.
// `estimate(bits)` must converge to it as `bits` grows, and must be exact where
// the value may be a tie (halfway between two values of `dtype`).
double RoundCorrectly(v1::Dtype dtype,
                      absl::FunctionRef<Estimate(int bits)> estimate);

// How many values this process has passed to RoundCorrectly().
int64_t SlowPathCount();

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_EXACT_ROUNDING_H_
