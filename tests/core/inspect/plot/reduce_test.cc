#include "core/inspect/plot/reduce.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace posenc::plot {
namespace {

// Reduces a column of `rows` values to one value for each `per_cell`.
std::vector<double> Smooth(int64_t rows, int64_t per_cell,
                           const std::function<double(int64_t)>& value_at) {
  Smoother smoother({.count = rows, .per_cell = per_cell}, 1);
  std::vector<double> cells;
  for (int64_t row = 0; row < rows; ++row) {
    smoother.Add({value_at(row)}, [&](absl::Span<const double> cell) {
      cells.push_back(cell[0]);
    });
  }
  return cells;
}

TEST(FitTest, CellsAndPixelsAreWholeMultiples) {
  // The fields are count, per_cell and zoom.
  EXPECT_THAT(Fit::Into(50, 512), testing::FieldsAre(50, 1, 10));
  EXPECT_THAT(Fit::Into(512, 512), testing::FieldsAre(512, 1, 1));
  EXPECT_THAT(Fit::Into(513, 512), testing::FieldsAre(513, 2, 1));
  EXPECT_THAT(Fit::Into(1, 512), testing::FieldsAre(1, 1, 64));
  EXPECT_EQ(Fit::Into(513, 512).cells(), 257);
  EXPECT_EQ(Fit::Into(50, 512).pixels(), 500);
}

TEST(SmootherTest, RowsThatFitAreNotChanged) {
  EXPECT_THAT(Smooth(3, 1, [](int64_t row) { return row * row; }),
              testing::ElementsAre(0, 1, 4));
}

TEST(SmootherTest, AConstantStaysConstantAtTheEdgesAndNearOverflow) {
  for (const double value : {3.0, 1.7e308}) {
    const std::vector<double> cells =
        Smooth(101, 10, [&](int64_t) { return value; });
    EXPECT_THAT(cells, testing::SizeIs(11));
    EXPECT_THAT(cells,
                testing::Each(testing::DoubleNear(value, value * 1e-14)));
  }
}

TEST(SmootherTest, ARampGivesTheMiddleOfEachCell) {
  const std::vector<double> cells =
      Smooth(200, 10, [](int64_t row) { return row; });
  for (int cell = 3; cell < 17; ++cell) {
    EXPECT_NEAR(cells[cell], 10 * cell + 4.5, 1e-9);
  }
}

TEST(SmootherTest, UnderOnePercentIsLeftOfAFrequencyTooHighToDraw) {
  for (const double cycles_per_cell : {0.5, 0.7, 0.95, 1.0, 1.6, 5.0}) {
    const std::vector<double> cells = Smooth(640, 16, [&](int64_t row) {
      return std::sin(2 * std::numbers::pi * cycles_per_cell * row / 16);
    });
    for (int cell = 3; cell < 37; ++cell) {
      EXPECT_LT(std::abs(cells[cell]), 0.01) << cycles_per_cell;
    }
  }
}

TEST(SmootherTest, ANanMarksOnlyItsOwnCell) {
  std::vector<double> cells =
      Smooth(40, 4, [](int64_t row) { return row == 21 ? NAN : 2.0; });
  EXPECT_TRUE(std::isnan(cells[5]));
  cells.erase(cells.begin() + 5);
  EXPECT_THAT(cells, testing::Each(testing::DoubleNear(2, 1e-12)));
}

TEST(SmoothedCellsTest, OnlyAColumnThatWasFilteredOutCountsAsFaded) {
  SmoothedCells cells(Fit::Into(400, 20), Fit::Into(3, 3));
  for (int row = 0; row < 400; ++row) {
    cells.Add({row % 2 == 0 ? 1.0 : -1.0, 0.5, 0});
  }
  EXPECT_THAT(cells.FadedColumns(), testing::ElementsAre(true, false, false));
}

TEST(SmoothedCellsTest, BothAxesAreReducedInRowMajorOrder) {
  SmoothedCells cells(Fit::Into(20, 10), Fit::Into(48, 12));
  std::vector<double> values(48);
  for (int row = 0; row < 20; ++row) {
    for (int i = 0; i < 48; ++i) values[i] = 100 * row + i;
    cells.Add(values);
  }
  ASSERT_EQ(cells.cells().size(), 10U * 12);
  // This cell has rows 8 and 9, and columns 24 to 27.
  EXPECT_NEAR(cells.cells()[4 * 12 + 6], 850 + 25.5, 1e-9);
}

}  // namespace
}  // namespace posenc::plot
