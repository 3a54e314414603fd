// Private to core/tensor, and built only for x86-64.

#ifndef POSENC_CORE_TENSOR_AVX2_XXH3_UPDATE_H_
#define POSENC_CORE_TENSOR_AVX2_XXH3_UPDATE_H_

#include <cstddef>

namespace posenc {

// XXH3_64bits_update(), compiled for AVX2. conda-forge's library has only SSE2,
// which is a third as fast.
void Xxh3UpdateWithAvx2(void* state, const void* data, size_t size);

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_AVX2_XXH3_UPDATE_H_
