#include "core/inspect/measure/measure.h"

#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "core/base/limits.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Le;
using ::testing::Pointwise;

// Its two frequencies are 1 and 0.01.
constexpr char kTwoPairs[] = "spec {sinusoidal {dim: 4}} ";
constexpr char kRope[] = "spec {rotary {head_dim: 4 pairing: PAIRING_HALF}} ";

absl::StatusOr<v1::MeasureResponse> Ask(const std::string& spec,
                                        const std::string& question) {
  TableCache cache(kMiB);
  return Measure(cache, Proto<v1::MeasureRequest>(spec + question));
}

std::vector<float> FloatsOf(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

v1::RecipeDrift Find(const v1::MeasureResponse& response, v1::Recipe recipe) {
  for (const v1::RecipeDrift& drift : response.recipes()) {
    if (drift.recipe() == recipe) return drift;
  }
  ADD_FAILURE() << "no " << v1::Recipe_Name(recipe);
  return {};
}

TEST(MeasureTest, SimilarityIsTheMeanCosineOfTheDistance) {
  const std::vector<double> positions = {0, 3, 1e9};
  std::vector<double> expected;
  for (const double a : positions) {
    for (const double b : positions) {
      expected.push_back((std::cos(a - b) + std::cos((a - b) / 100)) / 2);
    }
  }
  const auto response =
      ValueOf(Ask(kTwoPairs, "similarity {reals {values: [0, 3, 1e9]}}"));
  EXPECT_THAT(FloatsOf(response.matrix()),
              Pointwise(FloatNear(1e-7), expected));
}

TEST(MeasureTest, ARowOfZerosIsLikeNoRow) {
  const auto response = ValueOf(Ask("spec {sinusoidal {dim: 5 padding_row: 0}}",
                                    "similarity {range {length: 2}}"));
  EXPECT_THAT(FloatsOf(response.matrix()), ElementsAre(0, 0, 0, 1));
}

TEST(MeasureTest, ScoresDependOnTheDistance) {
  // Pair 0 has the query (1, 0) and the key (0, 2). Pair 1 has (3, 0) twice.
  std::vector<double> expected;
  for (const double query : {5, 6, 7}) {
    for (const double key : {5, 6, 7}) {
      expected.push_back(2 * std::sin(query - key) +
                         9 * std::cos((query - key) / 100));
    }
  }
  const auto response =
      ValueOf(Ask(kRope,
                  "scores {positions {range {start: 5 length: 3}} "
                  "query: [1, 3, 0, 0] key: [0, 3, 2, 0]}"));
  EXPECT_THAT(FloatsOf(response.matrix()),
              Pointwise(FloatNear(1e-6), expected));
}

// tools/drift_table.py measured these with PyTorch and mpmath.
TEST(MeasureTest, DriftIsThatOfPyTorch) {
  const auto response = ValueOf(
      Ask("spec {rotary {head_dim: 128 pairing: PAIRING_HALF}}",
          "drift {ranges {start: 1793 length: 256} ranges {start: 130817 "
          "length: 256} ranges {start: 1048321 length: 256}}"));
  EXPECT_THAT(Find(response, v1::RECIPE_FLOAT32).max_errors(),
              ElementsAre(DoubleNear(1.2e-4, 1e-5), DoubleNear(7.6e-3, 1e-4),
                          DoubleNear(6.2e-2, 1e-3)));
  EXPECT_THAT(Find(response, v1::RECIPE_BFLOAT16_POSITIONS).max_errors(),
              Each(DoubleNear(2, 0.05)));
  EXPECT_THAT(Find(response, v1::RECIPE_EXACT_FLOAT32).max_errors(),
              Each(DoubleNear(0x1p-25, 1e-9)));
  EXPECT_THAT(Find(response, v1::RECIPE_EXACT_BFLOAT16).max_errors(),
              Each(DoubleNear(0x1p-9, 1e-5)));
}

TEST(MeasureTest, RecipesGiveTheirRows) {
  const auto response = ValueOf(
      Ask(kTwoPairs, "drift {ranges {start: 257 length: 1} want_rows: true}"));
  const auto are = [](double fast, double slow) {
    return Pointwise(FloatNear(1e-6), {std::sin(fast), std::cos(fast),
                                       std::sin(slow), std::cos(slow)});
  };
  const auto rows = [&](v1::Recipe recipe) {
    return FloatsOf(Find(response, recipe).rows());
  };
  EXPECT_THAT(rows(v1::RECIPE_EXACT_FLOAT32), are(257, 2.57));
  // In bfloat16, 257 is 256, and 0.01 is 164 / 2^14.
  EXPECT_THAT(rows(v1::RECIPE_BFLOAT16_POSITIONS), are(256, 2.56));
  EXPECT_THAT(rows(v1::RECIPE_BFLOAT16_FREQUENCIES),
              are(257, 257 * 164 * 0x1p-14));
}

TEST(MeasureTest, Float32FollowsEverySpecNearPositionZero) {
  for (const char* spec :
       {"sinusoidal {dim: 7 layout: LAYOUT_COS_SIN position_scale: 0.5 "
        "position_offset: 2 amplitude: 2 padding_row: 3}",
        "rotary {head_dim: 8 rotary_dim: 4 pairing: PAIRING_HALF reversed: "
        "true}",
        "rotary {head_dim: 8 pairing: PAIRING_INTERLEAVED yarn {factor: 4 "
        "original_length: 64}}"}) {
    const auto response = ValueOf(
        Ask(absl::StrCat("spec {", spec, "}"), "drift {ranges {length: 4}}"));
    EXPECT_THAT(Find(response, v1::RECIPE_FLOAT32).max_errors(),
                ElementsAre(Le(1e-6)))
        << spec;
  }
}

TEST(MeasureTest, RefusesWhatItCannotAnswer) {
  EXPECT_THAT(Ask(kRope, ""), IsInvalid("no question"));
  EXPECT_THAT(Ask(kRope, "similarity {range {length: 257}}"),
              IsInvalid("similarity has 257", "256"));
  EXPECT_THAT(
      Ask("spec {sinusoidal {dim: 65536}}", "similarity {range {length: 3}}"),
      IsInvalid("the limit is 2"));
  EXPECT_THAT(Ask("spec {t5_buckets {stack: T5_STACK_ENCODER}}",
                  "similarity {range {length: 2}}"),
              IsInvalid("indices"));
  EXPECT_THAT(Ask(kTwoPairs, "scores {}"), IsInvalid("rotary spec"));
  EXPECT_THAT(Ask(kRope, "scores {positions {range {length: 2}} query: 1}"),
              IsInvalid("scores.query has 1 values"));
  EXPECT_THAT(Ask(kRope,
                  "scores {positions {range {length: 2}} "
                  "query: [1, 1, 1, 1] key: [1, 1, inf, 1]}"),
              IsInvalid("scores.key", "finite"));
  EXPECT_THAT(Ask("spec {alibi {heads: 2}}", "drift {}"), IsInvalid("sines"));
  EXPECT_THAT(Ask(kRope, "drift {ranges {}}"), IsInvalid("length 0"));
  EXPECT_THAT(Ask(kRope, "drift {ranges {length: 32769}}"), IsInvalid("32768"));
  std::string ranges;
  for (int i = 0; i < 9; ++i) ranges += "ranges {length: 32768} ";
  EXPECT_THAT(Ask(kRope, "drift {" + ranges + "}"), IsInvalid("262144"));
  EXPECT_THAT(Ask(kRope, "drift {ranges {length: 16385} want_rows: true}"),
              IsInvalid("16384"));
  EXPECT_THAT(Ask(kRope, "drift {ranges {start: 9007199254740992 length: 2}}"),
              IsInvalid("drift.ranges"));
}

}  // namespace
}  // namespace posenc
