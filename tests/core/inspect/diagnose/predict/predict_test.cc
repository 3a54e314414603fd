// The predict stage: from a spec to the rows that it should have.

#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

auto AreClose(const std::vector<double>& values) {
  return Pointwise(DoubleNear(1e-15), values);
}

TEST(FormulaTest, HasTheFrequenciesOfEachFamily) {
  EXPECT_THAT(FormulaOf("sinusoidal { dim: 4 }").model.frequencies,
              AreClose({1, 0.01}));
  EXPECT_THAT(
      FormulaOf("grid { axes { dim: 4 position_divisor: 2 } axes { dim: 2 } }")
          .model.frequencies,
      AreClose({0.5, 0.005, 1}));
  EXPECT_THAT(
      FormulaOf(
          "rotary { head_dim: 4 pairing: PAIRING_HALF linear { factor: 4 } }")
          .model.frequencies,
      AreClose({0.25, 0.0025}));
  EXPECT_THAT(FormulaOf("alibi { heads: 3 }").model.frequencies,
              AreClose({0x1p-4, 0x1p-8, 0x1p-2}));
}

TEST(FormulaTest, BucketsAndInvalidSpecsHaveNone) {
  for (const char* spec :
       {"t5_buckets { stack: T5_STACK_ENCODER }", "sinusoidal { dim: 0 }"}) {
    EXPECT_FALSE(Formula::Of(Proto<v1::EncodingSpec>(spec)).has_value());
  }
}

TEST(FormulaTest, AnOddWidthEndsInASineOrAZero) {
  EXPECT_THAT(
      FormulaOf("sinusoidal { dim: 3 }").model.channels,
      ElementsAre(Channel{0, false}, Channel{0, true}, Channel{1, false}));
  EXPECT_THAT(
      FormulaOf("sinusoidal { dim: 3 odd_rule: ODD_RULE_ZERO }").model.channels,
      ElementsAre(Channel{0, false}, Channel{0, true}, Channel{}));
}

TEST(FormulaTest, ATokenIndexIsAGridCellAfterTheClassRows) {
  const RowPositions cells = FormulaOf(
                                 "grid { class_rows: 1 axes { dim: 2 length: 2 "
                                 "} axes { dim: 2 length: 3 } }")
                                 .Coordinates(Consecutive(7));
  EXPECT_TRUE(std::isnan(cells.at(0)[0]));
  EXPECT_EQ(cells.at(6), (Point{1, 2}));
}

TEST(PredictTest, TheModelAndTheReferenceGiveThePapersTable) {
  TestSession test;
  const Formula formula = FormulaOf("sinusoidal { dim: 8 }");
  const Reference reference =
      ValueOf(Reference::Open(test.session, formula.spec));
  for (const Predictor& predictor :
       {PredictWaves(formula.model, Consecutive(64)),
        reference.Predict(Consecutive(64), formula)}) {
    EXPECT_TRUE(Sample::Spread(MakeRows(64, 8, PaperTable(8))).Fits(predictor));
    EXPECT_FALSE(
        Sample::Spread(MakeRows(64, 8, PaperTable(8, 9000))).Fits(predictor));
  }
}

}  // namespace
}  // namespace posenc::diagnose
