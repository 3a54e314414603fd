#ifndef POSENC_CORE_ENCODINGS_CACHE_BLOCK_MEMORY_H_
#define POSENC_CORE_ENCODINGS_CACHE_BLOCK_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>

namespace posenc {

// Uninitialised memory for a cached block, aligned to a cache line.
// Thread-safe.
//
// A block of the usual size gets half of a huge page, if the system gives
// those. That is quicker to fill the first time, and to read every time. All
// but a few go back to the system as soon as they are freed.
std::shared_ptr<std::byte> NewBlockMemory(int64_t size);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CACHE_BLOCK_MEMORY_H_
