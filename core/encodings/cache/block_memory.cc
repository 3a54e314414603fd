#include "core/encodings/cache/block_memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "core/base/limits.h"
#include "core/tensor/shared_bytes.h"

namespace posenc {
namespace {

constexpr size_t kHugePageBytes = 2 * kMiB;
constexpr int64_t kBlockBytes = kHugePageBytes / 2;

// The cache counts only a block's own bytes, so it must nearly fill its slot.
constexpr int64_t kMaxUnusedBytes = kBlockBytes / 64;

// A socket's buffer often begins with a page and a short header. Some
// processors copy to it at half speed from the very start of a page, so no
// block is there.
constexpr int64_t kBlockOffset = 2 * kKiB;

// Whole pages, so that a slot can be unmapped alone.
size_t SlotBytes() { return kBlockBytes + sysconf(_SC_PAGESIZE); }

// A huge page and a little more. Null if the system refuses.
std::byte* MapTwoSlots() {
  const size_t size = 2 * SlotBytes();
  void* const mapped =
      mmap(nullptr, kHugePageBytes + size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes;
  std::byte* const slots = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(slots + size, kHugePageBytes - before);
#ifdef MADV_HUGEPAGE
  madvise(slots, size, MADV_HUGEPAGE);
#endif
  return slots;
}

void UnmapSlot(std::byte* slot) {
#ifdef MADV_COLD
  // This splits the huge page, all of which Linux would keep for the other
  // slot.
  madvise(slot, SlotBytes(), MADV_COLD);
#endif
  munmap(slot, SlotBytes());
}

class Slots {
 public:
  // Null if there are too many, or the system refuses.
  std::byte* Take() {
    std::unique_lock lock(mutex_);
    if (!spare_.empty()) {
      std::byte* const slot = spare_.back();
      spare_.pop_back();
      return slot;
    }
    if (mapped_ >= kMaxMapped) return nullptr;
    [[maybe_unused]] const bool trims =
        ++pairs_mapped_so_far_ % kPairsBetweenTrims == 0;
    lock.unlock();
#ifdef __GLIBC__
    // What the cache evicts from the heap to make room cannot become a slot.
    if (trims) malloc_trim(0);
#endif
    std::byte* const first = MapTwoSlots();
    if (first == nullptr) return nullptr;
    mapped_ += 2;
    GiveBack(first + SlotBytes());
    return first;
  }

  void GiveBack(std::byte* slot) {
    std::unique_lock lock(mutex_);
    if (spare_.size() < kMaxSpare) return spare_.push_back(slot);
    lock.unlock();
    UnmapSlot(slot);
    --mapped_;
  }

 private:
  // A full cache frees a block for each that it builds, so a few are enough.
  static constexpr size_t kMaxSpare = 8;

  // Half of the mappings that Linux allows a process by default.
  static constexpr int kMaxMapped = 1 << 15;

  static constexpr int kPairsBetweenTrims = 8;

  std::atomic<int> mapped_ = 0;
  std::mutex mutex_;  // Guards all below.
  std::vector<std::byte*> spare_;
  int64_t pairs_mapped_so_far_ = 0;
};

}  // namespace

std::shared_ptr<std::byte> NewBlockMemory(int64_t size) {
  static auto* const slots = new Slots;  // gRPC may free a block during exit.
  const bool fits =
      size <= kBlockBytes && kBlockBytes - size <= kMaxUnusedBytes;
  if (std::byte* const slot = fits ? slots->Take() : nullptr) {
    return {slot + kBlockOffset,
            [slot](std::byte* /*block*/) { slots->GiveBack(slot); }};
  }
  const auto buffer = std::make_shared<Buffer>(size);
  return {buffer, buffer->data()};
}

}  // namespace posenc
