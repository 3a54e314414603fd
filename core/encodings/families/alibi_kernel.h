// The SIMD kernel of ALiBi.

#ifndef POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_KERNEL_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_KERNEL_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

struct AlibiSlopes {
  int heads = 0;

  // For each head, and kMaxLanes more: the double nearest its slope, the
  // remainder, and the relative error of its products, which is 0 if they are
  // exact.
  std::vector<double> slopes;
  std::vector<double> slope_lows;
  std::vector<double> errors;

  // Round each position and each product to bfloat16.
  bool bfloat16_steps = false;

  // The correctly rounded value, for when the error bound allows two results.
  std::function<double(int head, double position, v1::Dtype dtype)> precise;
};

// Writes a row of slope x position for each position.
void FillAlibiRows(const AlibiSlopes& slopes,
                   absl::Span<const double> positions, v1::Dtype dtype,
                   std::byte* out);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_ALIBI_KERNEL_H_
