#include "core/formats/json/parse.h"

#include <cmath>
#include <string>

#include "absl/strings/str_join.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

TEST(ParseJsonTest, AgreesWithTheLibraryOnStandardJson) {
  const std::string text =
      R"({"a": [1, -2, 3.5e1, true, null, {}], "b": {"c": "\"NaN\\"}, "": []})";
  EXPECT_EQ(ValueOf(ParseJson(text)), nlohmann::json::parse(text));
}

TEST(ParseJsonTest, ReadsPythonsNonFiniteNumbers) {
  const nlohmann::json list = ValueOf(
      ParseJson(R"([1e-3,"7 \" NaN",NaN, -1,Infinity,{"2":-Infinity},0])"));
  EXPECT_EQ(list[0], 1e-3);
  EXPECT_EQ(list[1], "7 \" NaN");
  EXPECT_TRUE(std::isnan(list[2].get<double>()));
  EXPECT_EQ(list[3], -1);
  EXPECT_EQ(list[4], INFINITY);
  EXPECT_EQ(list[5]["2"], -INFINITY);
  EXPECT_EQ(list[6], 0);
  EXPECT_THAT(ParseJson("[1NaN]"), IsInvalid("line 1"));
}

TEST(ParseJsonTest, NumbersKeepEveryDigit) {
  const nlohmann::json list = ValueOf(ParseJson(
      "[0.9868011474609375, 18446744073709551615, -9007199254740993, 1e-999]"));
  EXPECT_EQ(list[0].get<double>(), 0.9868011474609375);
  EXPECT_EQ(list[1].get<uint64_t>(), 18446744073709551615U);
  EXPECT_EQ(list[2].get<int64_t>(), -9007199254740993);
  EXPECT_EQ(list[3].get<double>(), 0);
  EXPECT_THAT(ParseJson("[10e308]"), IsInvalid("too large"));
  EXPECT_THAT(ParseJson("[NaN.5]"), IsInvalid("line 1"));
}

TEST(ParseJsonTest, HalfASurrogatePairIsRefused) {
  for (const char* text :
       {R"(["\udc00"])", R"({"\udc00": 1})", R"("\ud800")"}) {
    EXPECT_THAT(ParseJson(text), IsInvalid("line 1")) << text;
  }
}

TEST(ParseJsonTest, SyntaxErrorNamesLineAndColumn) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_THAT(ParseJson(absl::StrJoin({"{", "\"a\": NaN,", "  }"}, end)),
                IsInvalid("line 3, column 3", "remove the comma"));
  }
  EXPECT_THAT(ParseJson("{\"\xC3\xA9\": x}"), IsInvalid("line 1, column 7"));
  EXPECT_THAT(ParseJson("{\n\"a\": \"\xE9\"}"), IsInvalid("line 2", "UTF-8"));
  EXPECT_THAT(ParseJson("{\"a\": 1\n"), IsInvalid("line 2", "end of input"));
  EXPECT_THAT(ParseJson("[1e999]"), IsInvalid("line 1", "too large"));
  EXPECT_THAT(ParseJson(std::string("{}\0{}", 5)), IsInvalid("zero byte"));
  EXPECT_THAT(ParseJson(" \n"), IsInvalid("empty"));
}

TEST(ParseJsonTest, CommonMistakesAreNamed) {
  EXPECT_THAT(ParseJson("{\n// note\n}"), IsInvalid("line 2", "no comments"));
  EXPECT_THAT(ParseJson("```json\n{}\n```"), IsInvalid("Markdown fence"));
  EXPECT_THAT(ParseJson("[1, ]"), IsInvalid("remove the comma"));
  EXPECT_THAT(ParseJson("[1 2]"), IsInvalid("column 4", "missing a comma"));
}

TEST(ParseJsonTest, ErrorDoesNotEchoLongInput) {
  EXPECT_LT(ParseJson("\"" + std::string(9999, 'x')).status().message().size(),
            200);
}

TEST(ParseJsonTest, OnlyDuplicatesThatDifferAreMarked) {
  const nlohmann::json object = ValueOf(
      ParseJson(R"({"a": 1, "a": 1.0, "b": 1, "b": 2, "b": 2, "c": 3})"));
  EXPECT_EQ(object["a"], 1);
  EXPECT_TRUE(IsConflictingDuplicate(object["b"]));
  EXPECT_FALSE(IsConflictingDuplicate(object["c"]));
}

TEST(ParseJsonTest, LimitsAreExact) {
  const auto nested = [](int depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_OK(ParseJson(nested(64)));
  EXPECT_THAT(ParseJson(nested(65)), IsInvalid("64 levels"));
  EXPECT_THAT(ParseJson(nested(1000000)), IsInvalid("64 levels"));
  const std::string largest = "0" + std::string((2 << 20) - 1, ' ');
  EXPECT_OK(ParseJson(largest));
  EXPECT_THAT(ParseJson(largest + " "), IsInvalid("2 MiB"));
}

}  // namespace
}  // namespace posenc
