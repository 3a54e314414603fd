#include "core/tensor/scattered_bytes.h"

#include <string>

#include "tests/support/matchers.h"
#include "tests/support/scatter.h"

namespace posenc {
namespace {

TEST(ScatteredBytesTest, EveryRangeIsSlicedAndCopiedAcrossEmptyPiecesToo) {
  const std::string text = "abcdefg";
  const ByteSpan all = AsBytes(text);
  const ScatteredBytes bytes(
      nullptr, {{}, all.first(1), all.subspan(1, 4), {}, {}, all.last(2), {}});
  ASSERT_EQ(bytes.size(), 7);
  for (int offset = 0; offset <= 7; ++offset) {
    for (int size = 0; offset + size <= 7; ++size) {
      EXPECT_EQ(Joined(bytes.Slice(offset, size)), text.substr(offset, size));
      std::string copy(size + 1, '!');
      bytes.CopyTo(offset, AsMutableBytes(copy).first(size));
      EXPECT_EQ(copy, text.substr(offset, size) + "!");
    }
  }
}

TEST(ScatteredBytesTest, ASliceKeepsItsBytesAlive) {
  auto owner = std::make_shared<std::string>("abc");
  const std::weak_ptr<std::string> watched = owner;
  ScatteredBytes slice = ScatteredBytes(owner, {AsBytes(*owner)}).Slice(1, 1);
  owner.reset();
  EXPECT_FALSE(watched.expired());
  slice = {};
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace posenc
