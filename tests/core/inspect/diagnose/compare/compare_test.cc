// The compare stage: rows against their prediction.

#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/error_stats.h"
#include "core/inspect/diagnose/compare/health.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Compares 64 rows with the paper's table. Nothing tries to explain them.
Outcome CompareWithPaper(const ValueAt& value) {
  TestSession test;
  Expectation expectation =
      ExpectTable(MakeRows(64, 8, PaperTable(8)), {Consecutive(64)});
  expectation.explainers.clear();
  return test.Run([&](Continuation then) {
    CompareAndExplain(test.session, MakeRows(64, 8, value), expectation,
                      std::move(then));
  });
}

ValueAt PaperWithOneValue(double value) {
  return [value](int64_t row, int c) {
    return row == 41 && c == 3 ? value : PaperTable(8)(row, c);
  };
}

TEST(CompareRowsTest, EqualRowsHaveNoFinding) {
  const Outcome outcome = CompareWithPaper(PaperTable(8));
  EXPECT_FALSE(outcome.unknown);
  EXPECT_THAT(outcome.findings, IsEmpty());
}

TEST(CompareRowsTest, LocatesOneWrongValue) {
  const Outcome outcome = CompareWithPaper(PaperWithOneValue(7));
  ASSERT_THAT(CodesOf(outcome.findings),
              ElementsAre(v1::FINDING_CODE_CORRUPT_VALUES));
  EXPECT_EQ(outcome.findings[0].evidence.first_row, 41);
  EXPECT_EQ(outcome.findings[0].evidence.first_channel, 3);
}

TEST(CompareRowsTest, TellsNansFromZeroRowsAndFromAMismatch) {
  const auto codes = [](const ValueAt& value) {
    return CodesOf(CompareWithPaper(value).findings);
  };
  EXPECT_THAT(codes(PaperWithOneValue(std::nan(""))),
              ElementsAre(v1::FINDING_CODE_NON_FINITE));
  EXPECT_THAT(codes([](int64_t row, int c) {
                return row < 32 ? PaperTable(8)(row, c) : 0;
              }),
              ElementsAre(v1::FINDING_CODE_CONSTANT_ROWS));
  EXPECT_THAT(codes(PaperTable(8, 100)),
              ElementsAre(v1::FINDING_CODE_MISMATCH));
}

TEST(ErrorStatsTest, NoiseAboveTheToleranceIsDriftAndNotAWrongValue) {
  ErrorStats stats({.count = 3, .width = 2}, /*tolerance=*/0.01);
  const Row expected = {{0, 1}, {0, 0}};
  stats.Add(0, {{0.005, 1}, {0, 0}}, expected, /*noise=*/0.1);
  stats.Add(1, {{0.05, 1}, {0, 0}}, expected, /*noise=*/0.1);
  stats.Add(2, {{0.5, 1}, {0, 0}}, expected, /*noise=*/0.1);
  EXPECT_EQ(stats.drift().values, 1);
  EXPECT_EQ(stats.drift().first_row, 1);
  EXPECT_EQ(stats.wrong().values, 1);
  EXPECT_EQ(stats.wrong().first_row, 2);
  EXPECT_EQ(stats.max_error(), 0.5);
}

TEST(HealthTest, FindsALearnedTableThatWasExtendedByCopying) {
  TestSession test;
  const Rows rows = MakeRows(24, 8, [](int64_t row, int c) {
    return std::sin((row % 16 + 1) * (row % 16 + c + 1) * 1.3);
  });
  const Outcome outcome = test.Run([&](Continuation then) {
    CheckHealth(test.session, rows, /*period=*/24, std::move(then));
  });
  ASSERT_THAT(CodesOf(outcome.findings),
              ElementsAre(v1::FINDING_CODE_POSITION_COLLISION));
  EXPECT_EQ(outcome.findings[0].fitted.at("first_duplicate"), 16);
  EXPECT_EQ(outcome.details.health().duplicate_rows(), 8);
}

}  // namespace
}  // namespace posenc::diagnose
