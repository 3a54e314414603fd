#include "core/formats/io/text_decoder.h"

#include <string>

#include "tests/support/matchers.h"

namespace posenc {
namespace {

template <typename Unit>
std::string BytesOf(const std::basic_string<Unit>& text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof(Unit); ++i) {
      const size_t byte = big_endian ? sizeof(Unit) - 1 - i : i;
      bytes += static_cast<char>(unit >> (8 * byte));
    }
  }
  return bytes;
}

TEST(DecodeTextTest, EveryEncodingGivesTheSameUtf8) {
  const std::string utf8 = "[\"\xC3\xA9\xE2\x82\xAC\xF0\x9F\xA4\x97\"]";
  const std::u16string utf16 = u"[\"\u00E9\u20AC\U0001F917\"]";
  const std::u32string utf32 = U"[\"\u00E9\u20AC\U0001F917\"]";
  EXPECT_EQ(ValueOf(DecodeText(utf8)), utf8);
  EXPECT_EQ(ValueOf(DecodeText("\xEF\xBB\xBF" + utf8)), utf8);
  for (const bool big : {false, true}) {
    EXPECT_EQ(ValueOf(DecodeText(BytesOf(utf16, big))), utf8);
    EXPECT_EQ(ValueOf(DecodeText(BytesOf(u'\uFEFF' + utf16, big))), utf8);
    EXPECT_EQ(ValueOf(DecodeText(BytesOf(utf32, big))), utf8);
    EXPECT_EQ(ValueOf(DecodeText(BytesOf(U'\uFEFF' + utf32, big))), utf8);
  }
}

TEST(DecodeTextTest, VeryShortTextSurvives) {
  EXPECT_EQ(ValueOf(DecodeText("")), "");
  EXPECT_EQ(ValueOf(DecodeText("1")), "1");
  EXPECT_EQ(ValueOf(DecodeText(BytesOf<char16_t>(u"\uFEFF1", false))), "1");
}

TEST(DecodeTextTest, BrokenUnitsAreRefusedByOffset) {
  EXPECT_THAT(DecodeText(BytesOf<char16_t>(u"{}", false) + "x"),
              IsInvalid("UTF-16", "byte 4"));
  EXPECT_THAT(DecodeText(BytesOf<char16_t>({u'[', u' ', 0xD83E, u']'}, true)),
              IsInvalid("UTF-16", "byte 4"));
  EXPECT_THAT(DecodeText(BytesOf<char32_t>({U'[', 0x110000}, false)),
              IsInvalid("UTF-32", "byte 4"));
}

}  // namespace
}  // namespace posenc
