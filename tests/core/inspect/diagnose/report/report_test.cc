// The report stage: from findings to sentences and a verdict.

#include "core/inspect/diagnose/report/report.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/inspect/diagnose/report/value_findings.h"
#include "core/inspect/diagnose/report/wording.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::HasSubstr;

Finding FindingAtRow5() {
  Finding finding = {v1::FINDING_CODE_MISMATCH, "it differs", "rebuild it"};
  finding.evidence.Add(5, 2, /*seen_value=*/0.25, /*expected_value=*/1);
  return finding;
}

TEST(ReportTest, AFindingIsItsFaultItsEvidenceAndItsFix) {
  EXPECT_EQ(ToMessage(FindingAtRow5(), false).message(),
            "It differs (row 5, channel 2 is 0.25 and should be 1, and errors "
            "reach 0.75); rebuild it.");
}

TEST(ReportTest, EvidenceInEmbeddingsIsAnIndexIntoTheirShape) {
  Finding finding = FindingAtRow5();
  finding.evidence.place = TensorMap::RowMajor({2, 4, 8}).Locate(5, 2);
  EXPECT_THAT(ToMessage(finding, true).message(),
              HasSubstr("first at index [1, 1, 2]"));
}

TEST(ReportTest, AFindingDecidesTheVerdictAndTheSummary) {
  EXPECT_EQ(Report({.summary = "Fine."}, {}).verdict(), v1::VERDICT_OK);
  Outcome outcome = Outcome::Unknown("Too few rows.");
  EXPECT_EQ(Report(outcome, {}).verdict(), v1::VERDICT_UNKNOWN);
  outcome.findings = {FindingAtRow5()};
  EXPECT_EQ(Report(outcome, {}).verdict(), v1::VERDICT_FAULT);
  EXPECT_THAT(Report(outcome, {}).summary(), HasSubstr("It differs"));
}

TEST(FindingsTest, TheFixForAnOffsetHasTheRightSign) {
  EXPECT_EQ(ShiftFinding({2}, Consecutive(8)).fix, "subtract 2 from them");
  EXPECT_EQ(ShiftFinding({-2}, Consecutive(8)).fix, "add 2 to them");
}

TEST(FindingsTest, CountsThePositionsThatBfloat16KeepsDistinct) {
  // It has every integer up to 256, and the even ones from there to 512.
  EXPECT_EQ(CollisionFinding(Format::kBfloat16, Consecutive(513))
                .fitted.at("distinct_positions"),
            257 + 128);
}

TEST(FindingsTest, ADoubledAmplitudeMeansAddedTwiceOnlyInEmbeddings) {
  EXPECT_EQ(AmplitudeFinding(2, 1, RowSource::kAdded).code,
            v1::FINDING_CODE_APPLIED_TWICE);
  EXPECT_EQ(AmplitudeFinding(2, 1, RowSource::kTable).code,
            v1::FINDING_CODE_WRONG_AMPLITUDE);
}

TEST(WordingTest, SaysWhetherRowsAreConsecutive) {
  EXPECT_EQ(RowsInWords({.rows = 1, .last_row = 5, .first_row = 5}), "row 5");
  EXPECT_EQ(RowsInWords({.rows = 5, .last_row = 9, .first_row = 5}),
            "rows 5 to 9");
  EXPECT_EQ(RowsInWords({.rows = 3, .last_row = 9, .first_row = 5}),
            "3 rows from 5 to 9");
}

}  // namespace
}  // namespace posenc::diagnose
