#include "core/inspect/plot/similarity.h"

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/inspect/plot/color_scale.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/core/inspect/plot/reading.h"

namespace posenc::plot {
namespace {

std::string DrawSimilarity(const std::vector<std::vector<double>>& rows,
                           int pixels) {
  const std::unique_ptr<Figure> figure =
      NewSimilarity({.rows = Axis::Of("position", rows.size()),
                     .columns = Axis::Of("channel", rows[0].size()),
                     .width = pixels,
                     .height = pixels});
  for (const std::vector<double>& row : rows) figure->AddRow(row);
  while (figure->has_work()) figure->Work();
  return figure->Render().value();
}

// The colour of a similarity: there are 127 for each sign, around index 127.
Rgb SimilarityColor(double cosine) {
  return FigurePalette()[127 + std::lround(127 * cosine)];
}

TEST(SimilarityTest, EachPixelIsTheCosineOfTwoRowsWhateverTheirLengths) {
  const DecodedImage image = FirstPanel(
      DrawSimilarity({{1, 0}, {3e300, 4e300}, {0, 1e-300}, {-7, 0}}, 4));
  const double cosines[4][4] = {
      {1, 0.6, 0, -1}, {0.6, 1, 0.8, -0.6}, {0, 0.8, 1, 0}, {-1, -0.6, 0, 1}};
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      EXPECT_EQ(image.At(i, j), SimilarityColor(cosines[i][j]))
          << i << ", " << j;
    }
  }
}

TEST(SimilarityTest, ARowOfZerosCountsAsZeroAndANanIsBlack) {
  const std::string svg = DrawSimilarity({{1, 0}, {0, 0}, {NAN, 1}}, 3);
  const DecodedImage image = FirstPanel(svg);
  EXPECT_EQ(image.At(0, 1), SimilarityColor(0));
  EXPECT_EQ(image.At(1, 1), SimilarityColor(0));
  EXPECT_EQ(image.At(0, 2), (Rgb{0, 0, 0}));
  EXPECT_THAT(absl::StrJoin(Texts(svg, "caption"), " "),
              testing::HasSubstr("1 value, at position 2, channel 0"));
}

TEST(SimilarityTest, AReducedPixelIsTheMeanOverItsPairsOfRows) {
  // Half of the pairs have the cosine 1, and half have 0.6.
  std::vector<std::vector<double>> rows(200, {1, 0});
  for (int i = 0; i < 200; i += 2) rows[i] = {3, 4};
  const DecodedImage image = FirstPanel(DrawSimilarity(rows, 20));
  ASSERT_EQ(image.width, 20);
  EXPECT_EQ(image.At(5, 12), SimilarityColor(0.8));
}

}  // namespace
}  // namespace posenc::plot
