#include "core/inspect/plot/indexed_png.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/core/inspect/plot/reading.h"

namespace posenc::plot {
namespace {

TEST(IndexedPngTest, DecodesToThePalettesColoursInRowMajorOrder) {
  Palette palette = {};
  palette[1] = {255, 0, 0};
  palette[2] = {0, 128, 0};
  palette[255] = {1, 2, 3};
  const DecodedImage image =
      DecodePng(EncodePng({1, 2, 0, 255, 255, 1}, 3, palette).value());
  EXPECT_EQ(image.width, 3);
  EXPECT_EQ(image.height, 2);
  EXPECT_THAT(image.pixels,
              testing::ElementsAre(Rgb{255, 0, 0}, Rgb{0, 128, 0}, Rgb{0, 0, 0},
                                   Rgb{1, 2, 3}, Rgb{1, 2, 3}, Rgb{255, 0, 0}));
}

TEST(IndexedPngTest, StoresOneBytePerPixel) {
  const std::string file = EncodePng({0}, 1, Palette()).value();
  // The PNG specification puts the bit depth and the colour type here.
  EXPECT_EQ(file.at(24), 8);
  EXPECT_EQ(file.at(25), 3);  // Indexed colour.
}

}  // namespace
}  // namespace posenc::plot
