#include "core/numerics/resample/resample.h"

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "core/tensor/tensor.h"
#include "core/tensor/tensor_info.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;
using Values = std::vector<double>;

BufferSource SourceOf(const Values& values, int64_t width = 1) {
  return ValueOf(BufferSource::Create(
      MakeTensorInfo(v1::DTYPE_FLOAT64, {std::ssize(values) / width, width}),
      AsBytes(values)));
}

Values Resampled(const Values& values, const Resampling& how,
                 int64_t width = 1) {
  BufferSource source = SourceOf(values, width);
  ResampledSource result = ValueOf(ResampledSource::Create(source, how));
  const Tensor tensor = ValueOf(Tensor::ReadFrom(result));
  return {tensor.values<double>().begin(), tensor.values<double>().end()};
}

auto IsNear(const Values& expected) {
  return Pointwise(DoubleNear(1e-12), expected);
}

// `how` with each choice of kernel, corners and antialiasing.
std::vector<Resampling> EveryMethod(Resampling how) {
  std::vector<Resampling> all;
  for (int bits = 0; bits < 8; ++bits) {
    how.cubic = (bits & 1) != 0;
    how.align_corners = (bits & 2) != 0;
    how.antialias = (bits & 4) != 0;
    all.push_back(how);
  }
  return all;
}

Values RandomValues(int count) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  Values values(count);
  for (double& value : values) value = std::normal_distribution()(random);
  return values;
}

TEST(ResampleTest, TheCornerConventionsDiffer) {
  EXPECT_THAT(Resampled({0, 1}, {.from = {2}, .to = {4}}),
              ElementsAre(0, 0.25, 0.75, 1));
  EXPECT_THAT(
      Resampled({0, 1}, {.from = {2}, .to = {4}, .align_corners = true}),
      IsNear({0, 1.0 / 3, 2.0 / 3, 1}));
}

TEST(ResampleTest, AGridOfTheSameSizeAndAnotherShapeIsResampled) {
  Values columns;
  for (int cell = 0; cell < 16; ++cell) columns.push_back(cell % 8);
  EXPECT_THAT(Resampled(columns, {.from = {2, 8}, .to = {4, 4}}),
              IsNear({0.5, 2.5, 4.5, 6.5, 0.5, 2.5, 4.5, 6.5,  //
                      0.5, 2.5, 4.5, 6.5, 0.5, 2.5, 4.5, 6.5}));
}

// The weights of a = -0.75 at 1/4, 3/4, 5/4 and 7/4 are 225, 67, -27 and -9,
// over 256.
TEST(ResampleTest, BicubicOvershootsAndRepeatsTheEdges) {
  EXPECT_THAT(Resampled({0, 256}, {.from = {2}, .to = {4}, .cubic = true}),
              ElementsAre(-27, 58, 198, 283));
}

// A triangle twice as wide has the weights 1, 3, 3 and 1, of which one falls
// outside.
TEST(ResampleTest, AntialiasingWidensTheKernelAndDropsTheEdges) {
  EXPECT_THAT(
      Resampled({7, 0, 0, 14}, {.from = {4}, .to = {2}, .antialias = true}),
      IsNear({3, 6}));
}

// The weights of a = -0.5 at 1/4, 3/4 and 5/4 are 111, 29 and -9, over 128.
TEST(ResampleTest, AntialiasedBicubicHasAnotherKernelEvenWhenEnlarging) {
  EXPECT_THAT(
      Resampled({0, 1},
                {.from = {2}, .to = {4}, .cubic = true, .antialias = true}),
      IsNear({-9.0 / 102, 29.0 / 140, 111.0 / 140, 111.0 / 102}));
}

TEST(ResampleTest, KeptRowsAreCopiedAndLeakIntoNoOther) {
  for (const Resampling& how :
       EveryMethod({.from = {2, 1}, .to = {1, 3}, .kept_rows = 2})) {
    EXPECT_THAT(Resampled({9, 8, 7, 6, 1, 2, 1, 2}, how, /*width=*/2),
                IsNear({9, 8, 7, 6, 1, 2, 1, 2, 1, 2}));
  }
}

TEST(ResampleTest, TheSameShapeGivesTheSameBits) {
  Values values = RandomValues(35);
  values[3] = -0.0;
  for (const Resampling& how : EveryMethod({.from = {5, 7}, .to = {5, 7}})) {
    const Values result = Resampled(values, how);
    EXPECT_EQ(AsText(AsBytes(result)), AsText(AsBytes(values)));
  }
}

TEST(ResampleTest, AnyPieceHasTheBitsOfTheWhole) {
  const Values values = RandomValues(3 * (1 + 9 * 12));
  for (const Resampling& how :
       EveryMethod({.from = {9, 12}, .to = {11, 3}, .kept_rows = 1})) {
    const Values whole = Resampled(values, how, /*width=*/3);
    BufferSource source = SourceOf(values, 3);
    ResampledSource result = ValueOf(ResampledSource::Create(source, how));
    Values piece(2);
    for (int at = std::ssize(whole) - 2; at >= 0; --at) {
      ASSERT_OK(result.Read(at * sizeof(double), AsMutableBytes(piece)));
      EXPECT_THAT(piece, ElementsAre(whole[at], whole[at + 1]));
    }
  }
}

TEST(ResampleTest, AFarRowCostsNoMoreThanANearOne) {
  const int64_t length = int64_t{1} << 50;
  const Values values = {0, 1};
  BufferSource source = SourceOf(values);
  Values row(1);
  ASSERT_OK(ValueOf(Resampler::Create({.from = {2}, .to = {length}}))
                .Fill(source, length / 2, 1, v1::DTYPE_FLOAT64,
                      AsMutableBytes(row).data()));
  EXPECT_EQ(row[0], 0.5 + 1.0 / length);
}

TEST(ResampleTest, RefusesShapesThatDoNotFit) {
  EXPECT_THAT(Resampler::Create({.from = {4}, .to = {2, 2}}),
              IsInvalid("[4] to [2, 2]"));
  EXPECT_THAT(Resampler::Create({.from = {4}, .to = {0}}), IsInvalid("from 1"));
  EXPECT_THAT(Resampler::Create({.from = {2, 2}, .to = {1 << 30, 1 << 30}}),
              IsInvalid("2^53"));
  const Values values = {1, 2, 3};
  BufferSource source = SourceOf(values);
  EXPECT_THAT(ResampledSource::Create(source, {.from = {4}, .to = {8}}),
              IsInvalid("float64 [3, 1]", "4 rows"));
}

}  // namespace
}  // namespace posenc
