// This file is compiled with -mavx2. It must use no inline C++ function, since
// the linker might then keep that copy for every processor.

#include "core/tensor/avx2/xxh3_update.h"

#define XXH_INLINE_ALL
#define XXH_PREFETCH_DIST 1024  // Chunks often come from main memory.
#include <xxhash.h>

namespace posenc {

void Xxh3UpdateWithAvx2(void* state, const void* data, size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), data, size);
}

}  // namespace posenc
