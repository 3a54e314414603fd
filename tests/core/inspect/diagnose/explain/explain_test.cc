// The explain stage: from wrong rows to their cause.

#include <algorithm>
#include <numbers>

#include "core/inspect/diagnose/explain/frequency_fit.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/position_decoder.h"
#include "core/inspect/diagnose/explain/wave_explainer.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::ElementsAre;

Explanation Explain(const std::string& spec, const ValueAt& value) {
  const Formula formula = FormulaOf(spec);
  const Rows rows = MakeRows(256, formula.model.channels.size(), value);
  return ExplainByWaves({formula, Consecutive(rows.count)})(
             Sample::Spread(rows), /*widespread=*/true)
      .value();
}

constexpr char kPaper[] = "sinusoidal { dim: 16 }";
constexpr char kRope[] = "rotary { head_dim: 32 pairing: PAIRING_HALF }";

std::vector<double> RopeFrequencies() {
  std::vector<double> frequencies(16);
  for (int i = 0; i < 16; ++i) frequencies[i] = std::pow(10000, -i / 16.0);
  return frequencies;
}

TEST(FrequencyFitTest, RecoversFrequenciesAcrossManyTurns) {
  const std::vector<Estimate> fitted =
      FitFrequencies(FormulaOf("sinusoidal { dim: 4 }").model,
                     Sample::Spread(MakeRows(4096, 4, PaperTable(4, 400))),
                     Consecutive(4096), /*anchored=*/true);
  EXPECT_NEAR(fitted[0].value, 1, 1e-9);
  EXPECT_NEAR(fitted[1].value, 0.05, 1e-9);
}

TEST(PositionDecoderTest, FindsThePositionOfARow) {
  Row row;
  MakeRows(5000, 16, PaperTable(16)).Read(4321, row);
  EXPECT_EQ(PositionDecoder(FormulaOf(kPaper).model).Locate(row, {})[0], 4321);
}

TEST(ExplainTest, FitsAWrongBase) {
  const Explanation found = Explain(kPaper, PaperTable(16, 500));
  ASSERT_THAT(CodesOf(found.findings),
              ElementsAre(v1::FINDING_CODE_WRONG_FREQUENCIES));
  EXPECT_EQ(found.spec.value().sinusoidal().base(), 500);
}

TEST(ExplainTest, FitsAnOffset) {
  const Explanation found = Explain(kPaper, PaperTable(16, 10000, 7));
  ASSERT_THAT(CodesOf(found.findings),
              ElementsAre(v1::FINDING_CODE_POSITION_OFFSET));
  EXPECT_EQ(found.spec.value().sinusoidal().position_offset(), 7);
}

TEST(ExplainTest, ReportsTwoFaultsAtOnce) {
  const Explanation found = Explain(kPaper, [](int64_t row, int c) {
    return 3 * PaperTable(16)(row, c % 8 * 2 + c / 8);
  });
  EXPECT_THAT(CodesOf(found.findings),
              ElementsAre(v1::FINDING_CODE_WRONG_LAYOUT,
                          v1::FINDING_CODE_WRONG_AMPLITUDE));
  EXPECT_EQ(found.spec.value().sinusoidal().layout(), v1::LAYOUT_SIN_COS);
  EXPECT_EQ(found.spec.value().sinusoidal().amplitude(), 3);
}

TEST(ExplainTest, FitsTheScalingOfLlama3) {
  std::vector<double> frequencies = RopeFrequencies();
  for (double& frequency : frequencies) {
    const double turns = 2048 * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - 1) / 3, 0.0, 1.0);
    frequency *= kept + (1 - kept) / 8;
  }
  const v1::Llama3Scaling found =
      Explain(kRope, RopeTable(frequencies)).spec.value().rotary().llama3();
  EXPECT_EQ(found.factor(), 8);
  EXPECT_EQ(found.original_length(), 2048);
}

TEST(ExplainTest, FitsPairsThatDoNotTurn) {
  std::vector<double> frequencies = RopeFrequencies();
  std::fill(frequencies.begin() + 4, frequencies.end(), 0);
  const Explanation found = Explain(kRope, RopeTable(frequencies));
  EXPECT_EQ(found.spec.value().rotary().proportional().turning_pairs(), 4);
}

TEST(IdentifyTest, FindsTheSpecOfRowsThatComeWithoutOne) {
  const Rows rows = MakeRows(64, 16, PaperTable(16, 2000));
  const IdentifiedSpec found =
      FitStartingPoints(
          StartingPointsFor(rows, {Consecutive(64)}, Consecutive(64)),
          Sample::Spread(rows))
          .value();
  EXPECT_EQ(found.spec.sinusoidal().base(), 2000);
  EXPECT_EQ(found.spec.sinusoidal().layout(), v1::LAYOUT_INTERLEAVED);
}

}  // namespace
}  // namespace posenc::diagnose
