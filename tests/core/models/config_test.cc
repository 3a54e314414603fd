// Configs as people save them, and values of the wrong kind.

#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::Pair;

TEST(ConfigTest, FileAsPeopleSaveItResolvesLikeACleanOne) {
  const std::string clean =
      R"({"model_type": "llama", "head_dim": 64, "rope_theta": 20000.0})";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text : std::vector<std::string>{
           clean, "\xEF\xBB\xBF" + clean, utf16,
           absl::StrReplaceAll(clean, {{" ", "\r\n"}}),
           R"({"model_type": "llama", "head_dim": 64.0, "rope_theta": 20000})",
           R"({"model_type": "llama", "head_dim": 64, "rope_theta": 2e4,
               "rope_scaling": null, "rope_parameters": {"rope_theta": null},
               "hidden_size": null, "rotary_pct": null, "auto_map": null})",
           R"({"model_type": "llama", "head_dim": 64, "rope_theta": 2e4,
               "limit": [0, Infinity], "loss": NaN, "floor": -Infinity})",
           R"({"model_type": "llama", "head_dim": 64, "rope_theta": 2e4,
               "rope_theta": 20000, "vocab_size": 1, "vocab_size": 2})"}) {
    const auto response = ResolveText(text);
    ASSERT_OK(response) << text;
    EXPECT_THAT(
        response->spec().rotary(),
        IsProto(
            "head_dim: 64 rotary_dim: 64 pairing: PAIRING_HALF base: 20000"));
  }
}

TEST(ConfigTest, BrokenJsonNamesItsLine) {
  EXPECT_THAT(ResolveText("{\n\"model_type\": \"llama\"\n\"head_dim\": 64}"),
              IsInvalid("JSON is broken", "line 3"));
  EXPECT_THAT(ResolveText(""), IsInvalid("empty"));
  EXPECT_THAT(ResolveText("[1]"), IsInvalid("the config is [1]", "an object"));
}

TEST(ConfigTest, ValueOfTheWrongKindIsNamed) {
  EXPECT_THAT(Resolved("llama", R"("rope_theta": "1e4")"),
              IsInvalid(R"(rope_theta is "1e4")", "a number"));
  EXPECT_THAT(Resolved("llama", R"("rope_theta": NaN)"),
              IsInvalid("rope_theta is NaN"));
  EXPECT_THAT(Resolved("llama", R"("rope_theta": Infinity)"),
              IsInvalid("rope_theta is Infinity"));
  EXPECT_THAT(Resolved("llama", R"("rope_theta": 0)"),
              IsInvalid("rope_theta is 0"));
  EXPECT_THAT(Resolved("llama", R"("head_dim": 64.5)"),
              IsInvalid("head_dim is 64.5", "whole number"));
  EXPECT_THAT(Resolved("llama", R"("head_dim": 4294967360)"),
              IsInvalid("head_dim", "65536"));
  EXPECT_THAT(Resolved("llama", R"("num_attention_heads": 0)"),
              IsInvalid("num_attention_heads is 0"));
  EXPECT_THAT(Resolved("llama", R"("rope_scaling": "yarn")"),
              IsInvalid("rope_scaling", "an object"));
  EXPECT_THAT(Resolved("falcon", R"("alibi": "false")"),
              IsInvalid("alibi", "true or false"));
  EXPECT_THAT(ResolveText(R"({"model_type": 7})"),
              IsInvalid("model_type is 7", "a string"));
}

TEST(ConfigTest, DuplicateThatMattersIsRefused) {
  EXPECT_THAT(Resolved("llama", R"("rope_theta": 1e4, "rope_theta": 5e5)"),
              IsInvalid("rope_theta is given twice"));
  EXPECT_THAT(
      Resolved(
          "llama",
          R"("rope_scaling": null, "rope_scaling": {"type": "linear", "factor": 2})"),
      IsInvalid("rope_scaling is given twice"));
}

TEST(ConfigTest, AnswerListsKeysAndDefaultsByPath) {
  const auto response = ValueOf(Resolved(
      "qwen3_vl",
      R"("text_config": {"rope_scaling": {"mrope_section": [32, 16, 16]}, "vocab_size": 9})"));
  EXPECT_THAT(MapOf(response.keys_read()),
              ElementsAre(Pair("model_type", "\"qwen3_vl\""),
                          Pair("text_config.rope_scaling.mrope_section",
                               "[32,16,16]")));
  EXPECT_THAT(
      MapOf(response.defaults_applied()),
      ElementsAre(Pair("text_config.head_dim", "128"),
                  Pair("text_config.max_position_embeddings", "128000"),
                  Pair("text_config.rope_scaling.rope_type", "\"default\""),
                  Pair("text_config.rope_theta", "500000.0")));
}

TEST(ConfigTest, AssumedBlockCountsAsDefaults) {
  const auto response = ValueOf(Resolved("gpt_oss", R"("rope_scaling": null)"));
  EXPECT_EQ(response.keys_read_size(), 1);
  EXPECT_EQ(MapOf(response.defaults_applied())["rope_parameters.factor"],
            "32.0");
}

TEST(ConfigTest, LargestAnswerFitsAMessage) {
  const std::string list = absl::StrJoin(std::vector<int>(32768, 2), ",");
  const auto response = ValueOf(Resolved(
      "phi3",
      absl::StrCat(
          R"("head_dim": 65536, "rope_scaling": {"type": "su", "short_factor": [)",
          list, R"(], "long_factor": [)", list, "]}")));
  EXPECT_LT(response.ByteSizeLong(), 1 << 20);
  EXPECT_THAT(MapOf(response.keys_read())["rope_scaling.long_factor"],
              EndsWith("..."));
}

TEST(ConfigTest, ErrorsStayShortAndPrintable) {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += "\\u001b";
  for (const auto& result :
       {Resolved(text), Resolved("t5", "", std::string(5000, '\x1b')),
        Resolved("llama", absl::StrCat("\"rope_", text, "\": \"", text, "\"")),
        Resolved("gemma3", absl::StrCat("\"rope_", text, "\": \"", text, "\""),
                 "full_attention"),
        Resolved("llama", absl::StrCat("\"rope_scaling\": {\"type\": \"", text,
                                       "\"}"))}) {
    EXPECT_THAT(result, IsInvalid());
    EXPECT_LT(result.status().message().size(), 1500);
    EXPECT_FALSE(absl::StrContains(result.status().message(), '\x1b'));
  }
}

}  // namespace
}  // namespace posenc
