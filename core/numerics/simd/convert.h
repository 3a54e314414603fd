#ifndef POSENC_CORE_NUMERICS_SIMD_CONVERT_H_
#define POSENC_CORE_NUMERICS_SIMD_CONVERT_H_

#include <cstddef>

#include "core/tensor/bytes.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Writes finite `values` of one floating-point dtype to `out` in another,
// rounded once to nearest, with ties to even.
void ConvertValues(ByteSpan values, v1::Dtype from, v1::Dtype to,
                   std::byte* out);

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_SIMD_CONVERT_H_
