// What each family means, by values worked out by hand. Most are small inputs
// on which other software has gone wrong.

#include <cmath>
#include <set>

#include "core/tensor/dtype.h"
#include "tests/support/comparison.h"
#include "tests/support/matchers.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;

std::vector<double> Values(const Sample& sample, v1::Dtype dtype) {
  const std::string bytes = ValueOf(ComputeSample(sample, dtype));
  std::vector<double> values;
  for (size_t i = 0; i < bytes.size() / DtypeSize(dtype); ++i) {
    values.push_back(reference::Decode(dtype, bytes.data(), i));
  }
  return values;
}

// The rows at `coordinates`, one after another.
std::vector<double> At(const std::string& spec, std::vector<double> coordinates,
                       int axes = 1, v1::Dtype dtype = v1::DTYPE_FLOAT64) {
  return Values({Proto<v1::EncodingSpec>(spec), {std::move(coordinates), axes}},
                dtype);
}

std::vector<double> From(const std::string& spec, int64_t first, int rows,
                         v1::Dtype dtype = v1::DTYPE_FLOAT64) {
  return Values(Sample::Range(Proto<v1::EncodingSpec>(spec), first, rows),
                dtype);
}

auto ToSixPlaces(const std::vector<double>& expected) {
  return testing::Pointwise(DoubleNear(6e-7), expected);
}

v1::EncodingDescription Described(const std::string& spec) {
  v1::EncodingDescription description;
  ValueOf(ValueOf(CheckedSpec::Create(Proto<v1::EncodingSpec>(spec))).Plan())
      ->Describe(description);
  return description;
}

std::string RotaryWith(const std::string& fields) {
  return "rotary { pairing: PAIRING_HALF " + fields + "}";
}

std::vector<double> Indices(const std::string& rule,
                            std::vector<double> positions) {
  std::vector<double> indices;
  const std::string bytes = ValueOf(
      ComputeSample({Proto<v1::EncodingSpec>("relative_index {" + rule + "}"),
                     {std::move(positions)}},
                    v1::DTYPE_INT32));
  for (size_t i = 0; i < bytes.size(); i += 4) {
    indices.push_back(ElementAsDouble(
        v1::DTYPE_INT32, reinterpret_cast<const std::byte*>(&bytes[i])));
  }
  return indices;
}

TEST(RelativeIndexTest, ClippedDistancesStopAtBothEnds) {
  const std::vector<double> distances = {-9, -3, -2, 0, 1, 2, 0x1p53};
  EXPECT_THAT(Indices("clipped { before: 3 after: 1 }", distances),
              ElementsAre(0, 0, 1, 3, 4, 4, 4));
  EXPECT_THAT(Indices("clipped { before: 3 after: 1 query_minus_key: true }",
                      distances),
              ElementsAre(4, 4, 4, 3, 2, 1, 0));
}

TEST(RelativeIndexTest, LogBucketsEndExactlyOnTheirBoundaries) {
  // 4 x (32 / 4)^(k / 3) gives the ends 4, 8, 16 and 32.
  const std::string rule = "log_buckets { buckets: 8 max_distance: 33 }";
  EXPECT_THAT(Indices(rule, {0, 4, 5, 8, 9, 16, 17, 32, 33, 0x1p53}),
              ElementsAre(8, 4, 3, 3, 2, 2, 1, 1, 0, 0));
  EXPECT_THAT(Indices(rule, {-1, -4, -5, -16, -17, -33}),
              ElementsAre(9, 12, 13, 14, 15, 15));
}

TEST(RelativeIndexTest, WindowNumbersEachOffsetAndThenTheClassToken) {
  EXPECT_THAT(Indices("window { shape: [2, 2] }", {0, 1, 2, 3, 12, 13, 14, 15}),
              ElementsAre(4, 3, 1, 0, 8, 7, 5, 4));
  EXPECT_THAT(Indices("window { shape: [1, 2] class_token: true }",
                      {0, 1, 2, 3, 4, 5, 6, 7, 8}),
              ElementsAre(5, 3, 3, 4, 1, 0, 4, 2, 1));
}

TEST(GridTest, MergeOrderTakesOneSquareAfterAnother) {
  const std::string axes =
      "axes { dim: 2 length: 2 } axes { dim: 2 length: 4 }";
  EXPECT_EQ(From("grid { merge_size: 2 " + axes + "}", 0, 8),
            At("grid {" + axes + "}", {0, 1, 4, 5, 2, 3, 6, 7}));
}

TEST(SinusoidalTest, OddWidthEndsInASineOrAZero) {
  EXPECT_THAT(At("sinusoidal { dim: 5 }", {1}),
              ToSixPlaces({0.841471, 0.540302, 0.025116, 0.999685, 0.000631}));
  EXPECT_THAT(At("sinusoidal { dim: 5 odd_rule: ODD_RULE_ZERO }", {1}),
              ToSixPlaces({0.841471, 0.540302, 0.01, 0.99995, 0}));
  EXPECT_THAT(At("sinusoidal { dim: 1 odd_rule: ODD_RULE_ZERO }", {1}),
              ElementsAre(0));
}

TEST(SinusoidalTest, LayoutsOrderTheSameValues) {
  EXPECT_THAT(At("sinusoidal { dim: 4 layout: LAYOUT_SIN_COS }", {1}),
              ToSixPlaces({0.841471, 0.01, 0.540302, 0.99995}));
  EXPECT_THAT(At("sinusoidal { dim: 4 layout: LAYOUT_COS_SIN }", {1}),
              ToSixPlaces({0.540302, 0.99995, 0.841471, 0.01}));
}

TEST(SinusoidalTest, ShiftOfOneEndsAtOneOverTheBase) {
  EXPECT_THAT(Described("sinusoidal { dim: 6 frequency_shift: 1 }")
                  .waves()
                  .frequencies(),
              ElementsAre(1, 0.01, 0.0001));
}

TEST(SinusoidalTest, PaddingRowCountsAfterTheOffset) {
  const std::string fairseq =
      "sinusoidal { dim: 2 position_offset: 2 padding_row: 1 }";
  const std::vector<double> expected = {0, 1, 0, 0, 0.909297, -0.416147};
  EXPECT_THAT(From(fairseq, -2, 3), ToSixPlaces(expected));
  EXPECT_THAT(At(fairseq, {-2, -1, 0}), ToSixPlaces(expected));
}

TEST(SinusoidalTest, ShiftingByKIsOneFixedRotation) {
  constexpr int kDim = 512;
  const std::vector<double> table =
      From("sinusoidal { dim: 512 }", 1'000'000, 50, v1::DTYPE_FLOAT32);
  for (const int k : {1, 7, 31}) {
    for (int i = 0; i < kDim; i += 2) {
      const double angle = k / std::pow(10000, static_cast<double>(i) / kDim);
      for (int p = 0; p + k < 50; ++p) {
        const double* from = &table[p * kDim + i];
        const double* to = &table[(p + k) * kDim + i];
        ASSERT_NEAR(
            to[0], from[0] * std::cos(angle) + from[1] * std::sin(angle), 1e-7);
        ASSERT_NEAR(
            to[1], from[1] * std::cos(angle) - from[0] * std::sin(angle), 1e-7);
      }
    }
  }
}

TEST(SinusoidalTest, DotProductDependsOnlyOnDistance) {
  for (const double distance : {0, 1, 10, 1000}) {
    double expected = 0;
    for (int i = 0; i < 256; ++i) {
      expected += std::cos(distance / std::pow(10000, i / 256.0));
    }
    for (const double p : {-17.0, 0.0, 49.0, 131071.0, 0x1p52}) {
      const std::vector<double> rows =
          At("sinusoidal { dim: 512 }", {p, p + distance});
      double dot = 0;
      for (int i = 0; i < 512; ++i) dot += rows[i] * rows[512 + i];
      EXPECT_NEAR(dot, expected, 1e-10) << p << " + " << distance;
    }
  }
}

TEST(RotaryTest, OnlyTheOutputIsRounded) {
  const std::string spec = RotaryWith("head_dim: 128");
  EXPECT_EQ(At(spec, {257}, 1, v1::DTYPE_BFLOAT16)[0], 0.8203125);  // 0.819306
  EXPECT_EQ(At(spec, {2049}, 1, v1::DTYPE_FLOAT16)[0],
            0.7763671875);  // 0.776572

  const std::vector<double> table = From(spec, 0, 8192, v1::DTYPE_BFLOAT16);
  std::set<std::vector<double>> distinct;
  for (auto row = table.begin(); row != table.end(); row += 128) {
    distinct.emplace(row, row + 128);
  }
  EXPECT_EQ(distinct.size(), 8192U);
}

TEST(RotaryTest, LongContextDoesNotDrift) {
  const std::vector<double> row =
      At(RotaryWith("head_dim: 128"), {131071}, 1, v1::DTYPE_FLOAT32);
  EXPECT_THAT((std::vector{row[0], row[64]}),
              ToSixPlaces({-0.817983, -0.575242}));
}

TEST(RotaryTest, PartialWidthSpacesFrequenciesByTheRotatedWidth) {
  EXPECT_THAT(
      Described(RotaryWith("head_dim: 8 rotary_dim: 4")).waves().frequencies(),
      ElementsAre(1, 0.01));
}

TEST(RotaryTest, AGivenAmplitudeReplacesYarns) {
  const std::string yarn =
      "head_dim: 64 yarn { factor: 128 original_length: 4096 }";
  EXPECT_NEAR(At(RotaryWith(yarn), {0})[0], 1.485203, 6e-7);
  EXPECT_EQ(At(RotaryWith(yarn + " amplitude: 1.485203"), {0})[0], 1.485203);
}

TEST(RotaryTest, LongropeSwitchesAfterTheOriginalLength) {
  const auto frequencies = [](const std::string& seq_len) {
    return Described(
               RotaryWith(
                   "head_dim: 2 longrope { factor: 32 original_length: 4096 "
                   "short_factors: 2 long_factors: 8 seq_len: " +
                   seq_len + "}"))
        .waves()
        .frequencies();
  };
  EXPECT_THAT(frequencies("4096"), ElementsAre(0.5));
  EXPECT_THAT(frequencies("4097"), ElementsAre(0.125));
}

TEST(RotaryTest, AxesSharePairsInFourWays) {
  const auto waves = [](const std::string& split) {
    return Described(
               RotaryWith("head_dim: 8 base: 16 axes { split: AXIS_SPLIT_" +
                          split + " pairs: [2, 2] }"))
        .waves();
  };
  EXPECT_THAT(waves("SECTIONS").pair_axes(), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(waves("INTERLEAVED").pair_axes(), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(waves("INTERLEAVED").frequencies(),
              ElementsAre(1, 0.5, 0.25, 0.125));
  EXPECT_THAT(waves("RESTARTED").frequencies(), ElementsAre(1, 0.25, 1, 0.25));
  EXPECT_THAT(waves("DEALT").frequencies(), ElementsAre(1, 0.25, 0.5, 0.125));
}

TEST(GridTest, ClassRowsComeFirstAndXRunsFastest) {
  const std::string grid =
      "grid { axes { dim: 2 length: 3 } axes { dim: 2 length: 4 } "
      "channel_order: [1, 0] class_rows: 1 }";
  std::vector<double> expected = {0, 0, 0, 0};
  for (int y = 0; y < 3; ++y) {
    for (int x = 0; x < 4; ++x) {
      expected.insert(expected.end(),
                      {std::sin(x), std::cos(x), std::sin(y), std::cos(y)});
    }
  }
  EXPECT_THAT(From(grid, 0, 13), ToSixPlaces(expected));
  EXPECT_THAT(At(grid, {0}), Each(0));
  // Coordinates know nothing of class rows.
  EXPECT_THAT(At(grid, {0, 1}, 2), ToSixPlaces({0.841471, 0.540302, 0, 1}));
}

TEST(GridTest, OneAxisTakesIndicesOnlyIfItHasALength) {
  EXPECT_THAT(At("grid { axes { dim: 2 } }", {0.5}),
              ToSixPlaces({0.479426, 0.877583}));
  EXPECT_THAT(From("grid { axes { dim: 2 length: 2 } class_rows: 1 }", 0, 3),
              ToSixPlaces({0, 0, 0, 1, 0.841471, 0.540302}));
}

TEST(AlibiTest, TwelveHeadsUseTwoSeries) {
  EXPECT_THAT(
      At("alibi { heads: 12 }", {1}),
      ToSixPlaces({0x1p-1, 0x1p-2, 0x1p-3, 0x1p-4, 0x1p-5, 0x1p-6, 0x1p-7,
                   0x1p-8, 0.707107, 0.353553, 0.176777, 0.088388}));
}

TEST(AlibiTest, ARanksSlopesAreThoseOfTheWholeModel) {
  EXPECT_THAT(At("alibi { heads: 8 first_head: 4 }", {-1}),
              ElementsAre(-0x1p-5, -0x1p-6, -0x1p-7, -0x1p-8));
}

TEST(AlibiTest, ExactAndFalconAreBothOffered) {
  EXPECT_THAT(
      From("alibi { heads: 8 head_count: 1 }", 1020, 5, v1::DTYPE_FLOAT32),
      ElementsAre(510, 510.5, 511, 511.5, 512));
  EXPECT_THAT(From("alibi { heads: 8 head_count: 1 compatibility: "
                   "COMPATIBILITY_FALCON_BFLOAT16 }",
                   1020, 5, v1::DTYPE_FLOAT32),
              ElementsAre(510, 510, 512, 512, 512));
}

TEST(T5BucketsTest, DistancesOnABoundaryOpenTheirBucket) {
  const Sample sample = {
      Proto<v1::EncodingSpec>("t5_buckets { stack: T5_STACK_ENCODER }"),
      {{0, -7, -15, -16, -31, -32, -63, -64, -1e9, 1, 16}}};
  EXPECT_EQ(ValueOf(ComputeSample(sample, v1::DTYPE_INT64)),
            AsText(AsBytes(std::vector<int64_t>{0, 7, 9, 10, 11, 12, 13, 14, 15,
                                                17, 26})));
}

}  // namespace
}  // namespace posenc
