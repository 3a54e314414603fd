#include "core/encodings/cache/block_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/base/limits.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

TEST(BlockMemoryTest, BlocksOfAnySizeAreAlignedAndApart) {
  const std::vector<int64_t> sizes = {kMiB, 1,        kMiB - 4096, kMiB + 1,
                                      kMiB, kMiB / 2, kMiB};
  std::vector<std::shared_ptr<std::byte>> blocks;
  for (const int64_t size : sizes) {
    blocks.push_back(NewBlockMemory(size));
    std::memset(blocks.back().get(), blocks.size(), size);
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const std::byte* block = blocks[i].get();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0U);
    EXPECT_EQ(
        std::count(block, block + sizes[i], static_cast<std::byte>(i + 1)),
        sizes[i]);
  }
}

TEST(BlockMemoryTest, AllButAFewFreedBlocksGoBackToTheSystem) {
  std::vector<std::shared_ptr<std::byte>> blocks(100);
  std::vector<std::byte*> addresses;
  for (auto& block : blocks) {
    block = NewBlockMemory(kMiB);
    const size_t into_page =
        reinterpret_cast<uintptr_t>(block.get()) % sysconf(_SC_PAGESIZE);
    addresses.push_back(block.get() - into_page);
  }
  const auto count_mapped = [&] {
    return std::count_if(
        addresses.begin(), addresses.end(),
        [](std::byte* address) { return msync(address, kMiB, MS_ASYNC) == 0; });
  };
  EXPECT_EQ(count_mapped(), 100);
  blocks.clear();
  EXPECT_LE(count_mapped(), 8);
}

}  // namespace
}  // namespace posenc
