#include "core/cache/block_memory.h"

#include <sys/mman.h>

#include <mutex>
#include <vector>

#include "core/base/limits.h"
#include "core/tensor/shared_bytes.h"

namespace posenc {
namespace {

constexpr size_t kHugePageBytes = 2 * kMiB;
constexpr int64_t kSlotBytes = kHugePageBytes / 2;

// The cache counts only a block's own bytes, so it must nearly fill its slot.
constexpr int64_t kMaxUnusedBytes = kSlotBytes / 64;

// Null if the system refuses.
std::byte* MapHugePage() {
  void* const page = mmap(nullptr, 2 * kHugePageBytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return nullptr;
  auto* const mapped = static_cast<std::byte*>(page);
  // The last aligned page in it touches the one mapped before, since addresses
  // go down. So the system keeps them all as one mapping.
  const size_t after = reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes;
  const size_t before = kHugePageBytes - after;
  munmap(mapped, before);
  if (after > 0) munmap(mapped + before + kHugePageBytes, after);
#ifdef MADV_HUGEPAGE
  madvise(mapped + before, kHugePageBytes, MADV_HUGEPAGE);
#endif
  return mapped + before;
}

class Slots {
 public:
  // Null if the system refuses.
  std::byte* Take() {
    std::unique_lock lock(mutex_);
    if (!spare_.empty()) {
      std::byte* const slot = spare_.back();
      spare_.pop_back();
      return slot;
    }
    lock.unlock();
    std::byte* const page = MapHugePage();
    if (page != nullptr) GiveBack(page + kSlotBytes);
    return page;
  }

  void GiveBack(std::byte* slot) {
    std::unique_lock lock(mutex_);
    if (spare_.size() < kMaxSpare) return spare_.push_back(slot);
    lock.unlock();
    munmap(slot, kSlotBytes);
  }

 private:
  // A full cache frees a block for each that it builds, so a few are enough.
  static constexpr size_t kMaxSpare = 8;

  std::mutex mutex_;
  std::vector<std::byte*> spare_;  // Guarded by mutex_.
};

}  // namespace

std::shared_ptr<std::byte> NewBlockMemory(int64_t size) {
  static auto* const slots = new Slots;  // gRPC may free a block during exit.
  const bool fits = size <= kSlotBytes && kSlotBytes - size <= kMaxUnusedBytes;
  if (std::byte* const slot = fits ? slots->Take() : nullptr) {
    return {slot, [](std::byte* freed) { slots->GiveBack(freed); }};
  }
  const auto buffer = std::make_shared<Buffer>(size);
  return {buffer, buffer->data()};
}

}  // namespace posenc
