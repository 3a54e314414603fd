#include "core/inspect/plot/numbers.h"

#include <cstdint>
#include <limits>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc::plot {
namespace {

TEST(PlotNumbersTest, IntegersHaveThousandsSeparators) {
  EXPECT_EQ(FormatInteger(0), "0");
  EXPECT_EQ(FormatInteger(999), "999");
  EXPECT_EQ(FormatInteger(1000), "1,000");
  EXPECT_EQ(FormatInteger(-100), "-100");
  EXPECT_EQ(FormatInteger(-131072), "-131,072");
  EXPECT_EQ(FormatInteger(std::numeric_limits<int64_t>::min()),
            "-9,223,372,036,854,775,808");
}

TEST(PlotNumbersTest, OnlyACountOfOneIsSingular) {
  EXPECT_EQ(FormatCount(0, "row"), "0 rows");
  EXPECT_EQ(FormatCount(1, "row"), "1 row");
  EXPECT_EQ(FormatCount(1024, "row"), "1,024 rows");
}

TEST(PlotNumbersTest, ValuesHaveThreeSignificantDigits) {
  EXPECT_EQ(FormatValue(-0.0), "0");
  EXPECT_EQ(FormatValue(0.841471), "0.841");
  EXPECT_EQ(FormatValue(-2.5), "-2.5");
  EXPECT_EQ(FormatValue(999.4), "999");
  EXPECT_EQ(FormatValue(999.6), "1,000");
  EXPECT_EQ(FormatValue(-12345), "-12,300");
}

TEST(PlotNumbersTest, ExponentsHaveNoPlusSignOrLeadingZero) {
  EXPECT_EQ(FormatValue(6e-8), "6e-8");
  EXPECT_EQ(FormatValue(1e7), "1e7");
  EXPECT_EQ(FormatValue(1.5e300), "1.5e300");
  EXPECT_EQ(FormatValue(1e-100), "1e-100");
}

TEST(PlotNumbersTest, RoundUpKeepsTwoDigits) {
  EXPECT_DOUBLE_EQ(RoundUp(0.841), 0.85);
  EXPECT_DOUBLE_EQ(RoundUp(101), 110);
  EXPECT_DOUBLE_EQ(RoundUp(99.1), 100);
  // 0.07 / 0.001 need not be exactly 70 in doubles.
  EXPECT_DOUBLE_EQ(RoundUp(0.07), 0.07);
  EXPECT_DOUBLE_EQ(RoundUp(1.1), 1.1);
}

TEST(PlotNumbersTest, StepsAreOneTwoOrFiveTimesAPowerOfTen) {
  EXPECT_DOUBLE_EQ(NiceStep(1), 1);
  EXPECT_DOUBLE_EQ(NiceStep(1.01), 2);
  EXPECT_DOUBLE_EQ(NiceStep(0.03), 0.05);
  EXPECT_DOUBLE_EQ(NiceStep(500), 500);
  EXPECT_DOUBLE_EQ(NiceStep(501), 1000);
}

TEST(PlotNumbersTest, TicksStayInsideTheRangeAndIncludeItsEnds) {
  EXPECT_THAT(NiceTicks(-1, 1, 0.3), testing::ElementsAre(-1, -0.5, 0, 0.5, 1));
  EXPECT_THAT(NiceTicks(3, 47, 11), testing::ElementsAre(20, 40));
  // 0.3 / 0.1 is just under 3 in doubles.
  EXPECT_THAT(NiceTicks(0, 0.3, 0.1), testing::SizeIs(4));
}

}  // namespace
}  // namespace posenc::plot
