// Which instruction set the kernels run on.

#ifndef POSENC_CORE_NUMERICS_SIMD_DISPATCH_H_
#define POSENC_CORE_NUMERICS_SIMD_DISPATCH_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace posenc {

// The doubles in the widest vector of any target.
inline constexpr int kMaxLanes = 8;

// "AVX-512", "AVX2", "SSE4", "NEON" or "portable": the best that this CPU has,
// unless another was forced.
std::string ActiveSimdTarget();

// All that this CPU can run, best first.
std::vector<std::string> AvailableSimdTargets();

// Makes every kernel in the process use `name`, for tests and benchmarks. No
// kernel may be running.
absl::Status ForceSimdTarget(absl::string_view name);

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_SIMD_DISPATCH_H_
