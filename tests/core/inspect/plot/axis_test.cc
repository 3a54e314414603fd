#include "core/inspect/plot/axis.h"

#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/core/inspect/plot/reading.h"

namespace posenc::plot {
namespace {

std::vector<std::string> LeftTicks(const Axis& axis, double height) {
  Svg svg;
  DrawLeftAxis(svg, axis, {100, 0, 100, height}, axis.count);
  return Texts(svg.Document(200, height, ""), "y-tick");
}

std::vector<std::string> BottomTicks(const Axis& axis, double width) {
  Svg svg;
  DrawBottomAxis(svg, axis, {0, 0, width, 100}, axis.count);
  return Texts(svg.Document(width, 200, ""), "x-tick");
}

Axis RangeAxis(int64_t start, int64_t count) {
  v1::Positions positions;
  positions.mutable_range()->set_start(start);
  Axis axis = Axis::Of("position", count);
  axis.Label(positions);
  return axis;
}

// At 4 pixels a row, ticks that are 36 pixels apart need a step of 9 or more.
TEST(PlotAxisTest, TicksAreAtRoundPositionsWhereverTheRangeStarts) {
  EXPECT_THAT(LeftTicks(RangeAxis(0, 30), 120),
              testing::ElementsAre("0", "10", "20"));
  EXPECT_THAT(LeftTicks(RangeAxis(997, 30), 120),
              testing::ElementsAre("1,000", "1,010", "1,020"));
  EXPECT_THAT(LeftTicks(RangeAxis(-15, 30), 120),
              testing::ElementsAre("-10", "0", "10"));
}

TEST(PlotAxisTest, TicksAreExactNearTheLargestPosition) {
  // 2^53 is 9,007,199,254,740,992.
  EXPECT_THAT(
      LeftTicks(RangeAxis((int64_t{1} << 53) - 19, 20), 80),
      testing::ElementsAre("9,007,199,254,740,980", "9,007,199,254,740,990"));
}

TEST(PlotAxisTest, ARangeWithNoRoundPositionGetsOneTick) {
  EXPECT_THAT(LeftTicks(RangeAxis(11, 3), 12), testing::ElementsAre("11"));
}

TEST(PlotAxisTest, ATickIsInTheMiddleOfItsRow) {
  Svg svg;
  DrawLeftAxis(svg, Axis::Of("row", 2), {100, 10, 100, 100}, 2);
  const std::string document = svg.Document(200, 200, "");
  EXPECT_THAT(document, testing::HasSubstr(R"(y1="35" x2="100" y2="35")"));
  EXPECT_THAT(document, testing::HasSubstr(R"(y1="85" x2="100" y2="85")"));
}

TEST(PlotAxisTest, LongerLabelsGetFewerTicks) {
  EXPECT_THAT(BottomTicks(RangeAxis(0, 100), 400), testing::SizeIs(10));
  EXPECT_THAT(BottomTicks(RangeAxis(1'000'000'000, 100), 400),
              testing::ElementsAre("1,000,000,000", "1,000,000,050"));
}

TEST(PlotAxisTest, ListedPositionsAreLabelledWithTheirValues) {
  v1::Positions positions;
  positions.mutable_integers()->set_axes(2);
  for (const int value : {0, 1, 2, 3000}) {
    positions.mutable_integers()->add_values(value);
  }
  Axis axis = Axis::Of("position", 2);
  axis.Label(positions);
  EXPECT_EQ(axis.NameOf(1), "position (2, 3,000)");

  positions.mutable_reals()->add_values(0.25);
  axis.Label(positions);
  EXPECT_EQ(axis.LabelOf(0), "0.25");
}

}  // namespace
}  // namespace posenc::plot
