#ifndef POSENC_CORE_TENSOR_SHARED_BYTES_H_
#define POSENC_CORE_TENSOR_SHARED_BYTES_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "core/tensor/bytes.h"

namespace posenc {

// Immutable bytes that stay alive as long as any copy of this handle does.
// Copies are cheap and may be used from any thread.
class SharedBytes {
 public:
  SharedBytes() = default;

  // `owner` keeps `bytes` alive.
  SharedBytes(std::shared_ptr<const void> owner, ByteSpan bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  ByteSpan span() const { return bytes_; }
  const std::byte* data() const { return bytes_.data(); }
  int64_t size() const { return bytes_.size(); }

  SharedBytes Slice(int64_t offset, int64_t size) const {
    return {owner_, bytes_.subspan(offset, size)};
  }

 private:
  std::shared_ptr<const void> owner_;
  ByteSpan bytes_;
};

// Uninitialised memory, aligned to a cache line, to fill and then share.
class Buffer {
 public:
  explicit Buffer(int64_t size);

  std::byte* data() { return bytes_.data(); }
  MutableByteSpan span() { return bytes_; }

  SharedBytes Share() && { return {std::move(memory_), bytes_}; }

 private:
  struct Free {
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Free> memory_;
  MutableByteSpan bytes_;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_SHARED_BYTES_H_
