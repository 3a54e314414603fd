#include "core/formats/json/edit.h"

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

TEST(EditJsonTest, LeavesTheOtherTextAsItIs) {
  const std::string text =
      "{\r\n\t\"z\": 1e-05,\r\n\t\"n\" : 8 ,\r\n\t\"a\": [NaN, {\"n\": "
      "1}]\r\n}\n";
  EXPECT_EQ(ValueOf(EditJson(text, "n", "16")),
            "{\r\n\t\"z\": 1e-05,\r\n\t\"n\" : 16 ,\r\n\t\"a\": [NaN, {\"n\": "
            "1}]\r\n}\n");
  EXPECT_EQ(
      ValueOf(EditJson(text, "b.c", "2")),
      "{\r\n\t\"z\": 1e-05,\r\n\t\"n\" : 8 ,\r\n\t\"a\": [NaN, {\"n\": 1}],"
      "\r\n\t\"b\": {\"c\": 2}\r\n}\n");
}

TEST(EditJsonTest, IsNotMisledByText) {
  EXPECT_EQ(
      ValueOf(EditJson(R"({"a\":,": "}, \"n\": 1", "\u006e": 2})", "n", "3")),
      R"({"a\":,": "}, \"n\": 1", "\u006e": 3})");
}

TEST(EditJsonTest, ChangesEveryCopyOfAKey) {
  const std::string text = R"({"n": 1, "m": 0, "n": 1})";
  EXPECT_EQ(ValueOf(EditJson(text, "n", "20")),
            R"({"n": 20, "m": 0, "n": 20})");
  EXPECT_EQ(ValueOf(EditJson(text, "n", "")), R"({"m": 0})");
}

TEST(EditJsonTest, RefusesAPathThroughAnotherKindOfValue) {
  EXPECT_THAT(EditJson(R"({"a": [1]})", "a.b", "1"),
              IsInvalid("not an object"));
  EXPECT_THAT(EditJson("[]", "a", "1"), IsInvalid("not an object"));
}

TEST(EditJsonTest, AgreesWithTheLibraryOnRandomEdits) {
  std::mt19937 random(1);
  nlohmann::ordered_json expected = {{"x", nullptr}, {"y", {{"a", true}}}};
  std::string text = expected.dump(2);
  for (int i = 0; i < 500; ++i) {
    const std::string outer(1, "xyz"[random() % 3]);
    const std::string inner(1, "abc"[random() % 3]);
    const bool removes = random() % 2 == 0;
    if (!removes) {
      expected[outer][inner] = i;
    } else if (expected.contains(outer) && expected[outer].is_object()) {
      expected[outer].erase(inner);
    }
    text = ValueOf(EditJson(text, absl::StrCat(outer, ".", inner),
                            removes ? "" : std::to_string(i)));
    ASSERT_EQ(nlohmann::ordered_json::parse(text), expected) << text;
  }
}

}  // namespace
}  // namespace posenc
