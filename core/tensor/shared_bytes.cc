#include "core/tensor/shared_bytes.h"

#include <new>

namespace posenc {

// Aligns by hand: glibc's aligned allocator cannot reuse a freed block for the
// next of the same size, so a cache of such blocks would fragment the heap.
Buffer::Buffer(int64_t size) {
  constexpr size_t kCacheLine = 64;
  size_t space = size + kCacheLine;
  void* start = ::operator new(space);
  memory_.reset(start);
  std::align(kCacheLine, size, start, space);
  bytes_ = MutableByteSpan(static_cast<std::byte*>(start), size);
}

void Buffer::Free::operator()(void* memory) const { ::operator delete(memory); }

}  // namespace posenc
