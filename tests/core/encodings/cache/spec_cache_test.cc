#include "core/encodings/cache/spec_cache.h"

#include "tests/support/matchers.h"

namespace posenc {
namespace {

v1::EncodingSpec SpecOfWidth(int dim) {
  v1::EncodingSpec spec;
  spec.mutable_sinusoidal()->set_dim(dim);
  return spec;
}

TEST(SpecCacheTest, RemembersAValidSpecAndNoOther) {
  SpecCache cache(nullptr);
  EXPECT_EQ(cache.Find(SpecOfWidth(8)), nullptr);
  const auto checked = ValueOf(cache.Check(SpecOfWidth(8)));
  EXPECT_EQ(checked->normalized().sinusoidal().base(), 10000);
  EXPECT_EQ(cache.Find(SpecOfWidth(8)), checked);
  EXPECT_EQ(ValueOf(cache.Check(SpecOfWidth(8))), checked);
  EXPECT_EQ(cache.Find(SpecOfWidth(10)), nullptr);

  EXPECT_THAT(cache.Check(SpecOfWidth(-1)), IsInvalid("dim"));
  EXPECT_EQ(cache.Find(SpecOfWidth(-1)), nullptr);
}

TEST(SpecCacheTest, DoesNotGrowWithTheNumberOfSpecs) {
  SpecCache cache(nullptr);
  for (int dim = 1; dim <= 1000; ++dim) {
    ASSERT_OK(cache.Check(SpecOfWidth(dim)));
  }
  EXPECT_EQ(cache.Find(SpecOfWidth(1)), nullptr);
  EXPECT_NE(cache.Find(SpecOfWidth(1000)), nullptr);
}

}  // namespace
}  // namespace posenc
