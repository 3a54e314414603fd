#include "core/inspect/plot/color_scale.h"

#include <cmath>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc::plot {
namespace {

// The palette has 127 colours for each sign, around zero at index 127.
TEST(ColorScaleTest, ALinearScaleIsCentredOnZeroAndClamps) {
  const ColorScale scale = ColorScale::Linear(-127, 127);
  EXPECT_EQ(scale.IndexOf(0), 127);
  EXPECT_EQ(scale.IndexOf(-27), 100);
  EXPECT_EQ(scale.IndexOf(73), 200);
  EXPECT_EQ(scale.IndexOf(-1e300), 0);
  EXPECT_EQ(scale.IndexOf(1e300), 254);
}

TEST(ColorScaleTest, AOneSidedScaleUsesOnlyTheColoursOfItsSign) {
  EXPECT_EQ(ColorScale::Linear(0, 5).IndexOf(0), 127);
  EXPECT_EQ(ColorScale::Linear(0, 5).IndexOf(5), 254);
  EXPECT_EQ(ColorScale::Linear(-5, 0).IndexOf(0), 127);
  EXPECT_EQ(ColorScale::Linear(-5, 0).IndexOf(-5), 0);
}

TEST(ColorScaleTest, ALogarithmicScaleGivesEachPowerOfTenEqualRoom) {
  const ColorScale scale = ColorScale::Logarithmic(1e-4, 1);
  EXPECT_EQ(scale.IndexOf(0), 127);
  EXPECT_EQ(scale.IndexOf(1e-3), 159);  // 127 + 127 / 4.
  EXPECT_EQ(scale.IndexOf(1e-1), 222);  // 127 + 127 x 3 / 4.
  EXPECT_EQ(scale.IndexOf(1), 254);
}

TEST(ColorScaleTest, NanAndInfinityAreBlack) {
  const ColorScale scale = ColorScale::Linear(-1, 1);
  for (const double value : {NAN, INFINITY, -INFINITY}) {
    EXPECT_EQ(FigurePalette()[scale.IndexOf(value)], (Rgb{0, 0, 0}));
  }
}

TEST(ColorScaleTest, ColoursDarkenWithMagnitudeAndShowTheSign) {
  const Palette& palette = FigurePalette();
  const auto luma = [&](int i) {  // ITU-R BT.709.
    return 0.2126 * palette[i][0] + 0.7152 * palette[i][1] +
           0.0722 * palette[i][2];
  };
  EXPECT_GT(luma(127), 240);
  for (int level = 10; level <= 127; ++level) {
    EXPECT_LT(luma(127 + level), luma(117 + level));
    EXPECT_LT(luma(127 - level), luma(137 - level));
    EXPECT_GT(palette[127 + level][0], palette[127 + level][2]) << "not red";
    EXPECT_GT(palette[127 - level][2], palette[127 - level][0]) << "not blue";
  }
}

TEST(ColorScaleTest, TicksAreAtRoundValues) {
  const auto tick = [](double fraction, const char* label) {
    return testing::FieldsAre(testing::DoubleNear(fraction, 1e-12), label);
  };
  EXPECT_THAT(
      ColorScale::Linear(-2.5, 2.5).Ticks(0.3),
      testing::ElementsAre(tick(0.1, "-2"), tick(0.5, "0"), tick(0.9, "2")));
  EXPECT_THAT(
      ColorScale::Logarithmic(1e-4, 1).Ticks(0.3),
      testing::ElementsAre(tick(0, "0.0001"), tick(0.5, "0.01"), tick(1, "1")));
}

}  // namespace
}  // namespace posenc::plot
