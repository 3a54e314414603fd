#include "core/inspect/plot/svg.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/core/inspect/plot/reading.h"

namespace posenc::plot {
namespace {

TEST(SvgTest, MarkupInTextAndInTheTitleIsEscaped) {
  Svg svg;
  svg.Text({0, 0}, "a<b & c>d", {.role = "label"});
  const std::string document = svg.Document(10, 10, "</title>&amp;");
  EXPECT_THAT(Texts(document, "label"),
              testing::ElementsAre("a&lt;b &amp; c&gt;d"));
  EXPECT_EQ(Between(document, "<title>", "</title>"),
            "&lt;/title&gt;&amp;amp;");
}

TEST(SvgTest, BytesThatXmlForbidsAreEscapedAndUtf8IsKept) {
  Svg svg;
  svg.Text({0, 0}, "\x01\xff é", {.role = "label"});
  const std::string text = Texts(svg.Document(10, 10, ""), "label").at(0);
  EXPECT_EQ(text.find_first_of("\x01\xff"), std::string::npos);
  EXPECT_THAT(text, testing::EndsWith(" é"));
}

TEST(SvgTest, CoordinatesAreRoundedToTenthsOfAPixel) {
  Svg svg;
  svg.Curve("wave", {{1.234, 5}, {6.78, 1000.06}}, "#000000");
  EXPECT_THAT(svg.Document(10, 10, ""),
              testing::HasSubstr(R"(points="1.2,5 6.8,1000.1")"));
}

TEST(SvgTest, AnImageIsEmbeddedAsBase64) {
  Svg svg;
  svg.Image("panel", {0, 0, 1, 1}, "foobar");  // A test vector of RFC 4648.
  EXPECT_THAT(svg.Document(1, 1, ""),
              testing::HasSubstr("data:image/png;base64,Zm9vYmFy\""));
}

// "m" and any character outside ASCII are taken to be as wide as the font size.
TEST(SvgTest, TextWrapsBetweenWordsWhereItCan) {
  EXPECT_THAT(WrapText("mm mm mmm", 50, {.size = 10}),
              testing::ElementsAre("mm mm", "mmm"));
  EXPECT_THAT(WrapText("", 50, {.size = 10}), testing::IsEmpty());
}

TEST(SvgTest, ALongWordIsBrokenBetweenCharactersAndNotBytes) {
  EXPECT_THAT(WrapText("ééééé", 20, {.size = 10}),
              testing::ElementsAre("éé", "éé", "é"));
}

}  // namespace
}  // namespace posenc::plot
