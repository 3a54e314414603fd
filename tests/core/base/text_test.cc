#include "core/base/text.h"

#include <limits>

#include "tests/support/matchers.h"

namespace posenc {
namespace {

TEST(TextTest, RealsAreShortAndReadBack) {
  EXPECT_EQ(FormatReal(0.1), "0.1");
  EXPECT_EQ(FormatReal(500000), "500000");
  EXPECT_EQ(FormatReal(0x1p53 + 2), "9007199254740994");
  EXPECT_EQ(FormatReal(-1e30), "-1e+30");
  EXPECT_EQ(FormatReal(std::numeric_limits<double>::infinity()), "inf");
  EXPECT_EQ(FormatReal(-std::numeric_limits<double>::quiet_NaN()), "nan");
}

TEST(TextTest, SizesUseBinaryUnits) {
  EXPECT_EQ(FormatBytes(0), "0 B");
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(1536 * 1024), "1.5 MiB");
  EXPECT_EQ(FormatBytes(int64_t{64} << 30), "64 GiB");
  EXPECT_EQ(FormatBytes(std::numeric_limits<int64_t>::max()), "8 EiB");
}

TEST(TextTest, SizesAreReadAsPeopleWriteThem) {
  EXPECT_EQ(ValueOf(ParseBytes("4096")), 4096);
  EXPECT_EQ(ValueOf(ParseBytes("1GiB")), 1073741824);
  EXPECT_EQ(ValueOf(ParseBytes("256Mi")), 268435456);
  EXPECT_EQ(ValueOf(ParseBytes("1.5 gb")), 1500000000);
  for (const char* bad : {"", "GiB", "-1", "1iB", "nan", "1e30", "12 bits"}) {
    EXPECT_THAT(ParseBytes(bad), IsInvalid("256MiB")) << bad;
  }
}

TEST(TextTest, QuotedTextStaysText) {
  EXPECT_EQ(Quote("a\nb\x1b[0m"), R"("a\x0ab\x1b[0m")");
  EXPECT_EQ(Quote("größe 表"), "\"größe 表\"");
  EXPECT_EQ(Quote("\xc2\x9b\xff"), R"("\xc2\x9b\xff")");
  EXPECT_LT(Quote(std::string(100000, 'x')).size(), 400U);
}

TEST(TextTest, OnlyWellFormedCharactersArePrintable) {
  // Overlong forms, a surrogate, U+FFFF, and a number past U+10FFFF.
  EXPECT_EQ(Printable("\xe0\x80\xbc"), R"(\xe0\x80\xbc)");
  EXPECT_EQ(Printable("\xf0\x8f\xbf\xbd"), R"(\xf0\x8f\xbf\xbd)");
  EXPECT_EQ(Printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
  EXPECT_EQ(Printable("\xef\xbf\xbf"), R"(\xef\xbf\xbf)");
  EXPECT_EQ(Printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
  EXPECT_EQ(Printable("\u0800\ud7ff\ufffd\U0010fffd"),
            "\u0800\ud7ff\ufffd\U0010fffd");
}

}  // namespace
}  // namespace posenc
