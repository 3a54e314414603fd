#include "core/inspect/plot/value_summary.h"

#include <cmath>
#include <optional>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc::plot {
namespace {

ValueSummary SummaryOf(const std::vector<double>& values) {
  ValueSummary summary;
  summary.Add(values);
  return summary;
}

auto IsRange(double low, double high) {
  return testing::FieldsAre(testing::DoubleEq(low), testing::DoubleEq(high));
}

TEST(ValueSummaryTest, TheRangeCoversOnlyTheSignsThatOccur) {
  EXPECT_THAT(SummaryOf({-0.2, 0.841}).FullRange(std::nullopt),
              IsRange(-0.85, 0.85));
  EXPECT_THAT(SummaryOf({1, 3, INFINITY}).FullRange(std::nullopt),
              IsRange(0, 3));
  EXPECT_THAT(SummaryOf({-3}).FullRange(10), IsRange(-10, 0));
  EXPECT_THAT(SummaryOf({0, NAN}).FullRange(std::nullopt), IsRange(-1, 1));
}

TEST(ValueSummaryTest, AnOutlierDoesNotSetTheColourRange) {
  std::vector<double> values(1000, 1.0);
  values[7] = 500;
  const ValueRange range = SummaryOf(values).ColorRange(std::nullopt);
  EXPECT_GE(range.high, 1);
  EXPECT_LT(range.high, 2);
}

TEST(ValueSummaryTest, TheValuesOfASparseTableAreNotOutliers) {
  std::vector<double> values(1000, 0.0);
  values[7] = 500;
  EXPECT_THAT(SummaryOf(values).ColorRange(std::nullopt), IsRange(0, 500));
}

TEST(ValueSummaryTest, TheCaptionLocatesTheFirstNan) {
  EXPECT_THAT(
      SummaryOf({0, 0, 0, 0, 0, NAN, INFINITY, 0})
          .DescribeNonFinite(Axis::Of("row", 2), Axis::Of("channel", 4)),
      testing::HasSubstr("2 values, the first at row 1, channel 1"));
}

}  // namespace
}  // namespace posenc::plot
