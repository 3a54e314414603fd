// The keys of rotary models.

#include <cmath>
#include <string>

#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

using ::testing::HasSubstr;

TEST(RotaryConfigTest, NestedBaseIsNotLostToTheDefault) {
  const auto response = ValueOf(
      Resolved("llama", R"("rope_parameters": {"rope_theta": 500000})"));
  const v1::RotarySpec& spec = response.spec().rotary();
  EXPECT_NEAR(std::pow(spec.base(), -2.0 * 32 / spec.rotary_dim()), 0.00141421,
              1e-8);
  EXPECT_TRUE(
      MapOf(response.keys_read()).contains("rope_parameters.rope_theta"));
  EXPECT_FALSE(MapOf(response.defaults_applied()).contains("rope_theta"));
}

TEST(RotaryConfigTest, AttentionFactorIsTheFinalAmplitude) {
  EXPECT_EQ(
      RotaryOf(
          "llama",
          R"("rope_scaling": {"type": "yarn", "factor": 128, "attention_factor": 1.485203})")
          .amplitude(),
      1.485203);
  EXPECT_FALSE(
      RotaryOf("llama", R"("rope_scaling": {"type": "yarn", "factor": 128})")
          .has_amplitude());
}

TEST(RotaryConfigTest, OldAndNewSpellingsAgree) {
  for (
      const char* members :
      {R"("rope_theta": 5e5, "partial_rotary_factor": 0.25, "rope_scaling": {"type": "linear", "factor": 2})",
       R"("rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 5e5, "partial_rotary_factor": 0.25})",
       R"("rope_theta": 5e5, "partial_rotary_factor": 0.25, "rope_scaling": {"type": "linear", "rope_type": "linear", "factor": 2},
           "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 500000})"}) {
    EXPECT_THAT(RotaryOf("phi", members),
                IsProto("head_dim: 64 rotary_dim: 16 pairing: PAIRING_HALF "
                        "base: 5e5 linear { factor: 2 }"));
  }
}

TEST(RotaryConfigTest, ConflictsAreRefusedWithBothKeys) {
  EXPECT_THAT(
      Resolved("llama",
               R"("rope_theta": 1e4, "rope_parameters": {"rope_theta": 5e5})"),
      IsInvalid("rope_parameters.rope_theta is 500000", "rope_theta is 10000",
                "conflict"));
  EXPECT_THAT(
      Resolved(
          "llama",
          R"("rope_scaling": {"type": "linear", "factor": 2}, "rope_parameters": {"rope_theta": 5e5})"),
      IsInvalid("rope_scaling", "rope_parameters", "conflict"));
  EXPECT_THAT(
      Resolved(
          "llama",
          R"("rope_scaling": {"type": "linear", "rope_type": "dynamic", "factor": 2})"),
      IsInvalid("rope_scaling.type", "rope_scaling.rope_type"));
  EXPECT_THAT(Resolved("gptj", R"("n_embd": 1024, "hidden_size": 2048)"),
              IsInvalid("n_embd", "hidden_size"));
  EXPECT_THAT(
      Resolved("llama",
               R"("original_max_position_embeddings": 512, "rope_scaling":
                  {"type": "yarn", "factor": 2, "original_max_position_embeddings": 1024})"),
      IsInvalid("512", "1024", "conflict"));
  EXPECT_THAT(
      Resolved(
          "phi3",
          R"("head_dim": 2, "rope_scaling": {"type": "su", "short_factor": [1],
                  "long_factor": [2], "original_max_position_embeddings": 8192})"),
      IsInvalid("defaults to 4096", "8192"));
}

TEST(RotaryConfigTest, KeyThatTheModelIgnoresMustNotContradictIt) {
  EXPECT_OK(Resolved(
      "gpt_neox",
      R"("rotary_emb_base": 5e4, "rope_theta": 5e4, "partial_rotary_factor": 0.25)"));
  EXPECT_THAT(Resolved("gpt_neox", R"("rope_theta": 5e4)"),
              IsInvalid("rope_theta", "ignores", "10000"));
  EXPECT_THAT(Resolved("gptj", R"("rope_theta": 5e4)"),
              IsInvalid("rope_theta", "ignores"));
  EXPECT_THAT(Resolved("llama", R"("partial_rotary_factor": 0.5)"),
              IsInvalid("partial_rotary_factor", "ignores"));
  EXPECT_THAT(Resolved("llama", R"("rope_interleaved": true)"),
              IsInvalid("rope_interleaved is true", "is false"));
  EXPECT_THAT(Resolved("falcon", R"("head_dim": 128)"),
              IsInvalid("head_dim", "64"));
  EXPECT_THAT(
      Resolved("qwen2_vl", R"("rope_scaling": {"mrope_interleaved": true})"),
      IsInvalid("mrope_interleaved"));
}

TEST(RotaryConfigTest, UnknownPositionKeysAreRefused) {
  EXPECT_THAT(Resolved("llama", R"("rope_ratio": 50)"),
              IsInvalid("rope_ratio is 50", "--spec"));
  EXPECT_THAT(
      Resolved(
          "llama",
          R"("rope_scaling": {"type": "dynamic", "factor": 1, "alpha": 1000})"),
      IsInvalid("rope_scaling.alpha"));
  EXPECT_THAT(Resolved("llama", R"("rope_scaling": {"factor": 8})"),
              IsInvalid("rope_scaling.factor", "\"default\""));
  EXPECT_THAT(
      Resolved("gptj", R"("rope_scaling": {"type": "linear", "factor": 2})"),
      IsInvalid("rope_scaling"));
  EXPECT_THAT(
      Resolved("llama", R"("per_layer_config": {"0": {"head_dim": 8}})"),
      IsInvalid("per_layer_config"));
}

TEST(RotaryConfigTest, HarmlessLeftoversPass) {
  EXPECT_OK(Resolved(
      "qwen2",
      R"("use_mrope": false, "rope_interleaved": false, "rotary_scaling_factor": 1.0, "property": 3)"));
  EXPECT_OK(Resolved("gptj", R"("rotary": true, "rope_scaling": null)"));
  EXPECT_THAT(
      NotesOf(ValueOf(Resolved(
          "llama",
          R"("rope_scaling": {"type": "yarn", "factor": 2, "finetuned": true})"))),
      HasSubstr("rope_scaling.finetuned has no effect"));
}

TEST(RotaryConfigTest, UnknownScalingIsRefusedByName) {
  EXPECT_THAT(Resolved("llama", R"("rope_scaling": {"type": "ntk-by-parts"})"),
              IsInvalid("ntk-by-parts", "longrope", "--spec"));
  EXPECT_THAT(Resolved("llama", R"("rope_scaling": {"type": "su"})"),
              IsInvalid("\"su\""));
  EXPECT_THAT(
      Resolved("phi3", R"("rope_scaling": {"type": "linear", "factor": 2})"),
      IsInvalid("linear", "phi3"));
}

TEST(RotaryConfigTest, MissingKeyIsNamed) {
  EXPECT_THAT(Resolved("llama", R"("rope_scaling": {"type": "yarn"})"),
              IsInvalid("rope_scaling.factor", "required"));
  EXPECT_THAT(
      Resolved(
          "llama",
          R"("rope_scaling": {"type": "llama3", "factor": 8, "high_freq_factor": 4})"),
      IsInvalid("rope_scaling.low_freq_factor", "required"));
}

TEST(RotaryConfigTest, NullYarnFactorIsTheRatioOfLengths) {
  EXPECT_EQ(
      RotaryOf(
          "llama",
          R"("rope_scaling": {"type": "yarn", "factor": null, "original_max_position_embeddings": 512})")
          .yarn()
          .factor(),
      4);
}

TEST(RotaryConfigTest, ListsOfTheWrongLengthAreRefused) {
  EXPECT_THAT(
      Resolved(
          "phi3",
          R"("head_dim": 4, "rope_scaling": {"type": "longrope", "short_factor": [1, 1], "long_factor": [1, 2, 3]})"),
      IsInvalid("rope_scaling.long_factor has 3", "need 2"));
  EXPECT_THAT(
      Resolved(
          "phi3",
          R"("head_dim": 4, "rope_scaling": {"type": "longrope", "short_factor": [1, 0], "long_factor": [1, 2]})"),
      IsInvalid("short_factor[1] is 0"));
  EXPECT_THAT(Resolved("qwen2_vl",
                       R"("rope_scaling": {"mrope_section": [16, 24, 25]})"),
              IsInvalid("mrope_section", "64"));
  EXPECT_THAT(Resolved("qwen3_vl_text",
                       R"("rope_scaling": {"mrope_section": [32, 32]})"),
              IsInvalid("mrope_section", "3 entries"));
}

TEST(RotaryConfigTest, OddWidthIsRefused) {
  EXPECT_THAT(Resolved("llama", R"("head_dim": 65)"), IsInvalid("65", "even"));
  EXPECT_THAT(Resolved("glm4_moe"),
              IsInvalid("21", "partial_rotary_factor", "even"));
  EXPECT_THAT(Resolved("gptj", R"("rotary_dim": 512)"),
              IsInvalid("512", "256"));
  EXPECT_THAT(Resolved("pixtral", R"("hidden_size": 96)"),
              IsInvalid("multiple of 4"));
}

TEST(RotaryConfigTest, SeqLenIsLeftToTheCaller) {
  const auto dynamic = ValueOf(
      Resolved("llama", R"("rope_scaling": {"type": "dynamic", "factor": 2})"));
  EXPECT_THAT(dynamic.spec().rotary().dynamic(),
              IsProto("factor: 2 max_length: 2048"));
  EXPECT_THAT(NotesOf(dynamic), HasSubstr("--seq-len"));
  EXPECT_THAT(
      RotaryOf("phi3", R"("head_dim": 2, "max_position_embeddings": 131072,
                  "rope_scaling": {"type": "yarn", "short_factor": [1], "long_factor": [2]})")
          .longrope(),
      IsProto(
          "factor: 32 original_length: 4096 short_factors: 1 long_factors: 2"));
}

TEST(RotaryConfigTest, PhimoeHasAnAmplitudeForEachLength) {
  EXPECT_THAT(
      RotaryOf(
          "phimoe",
          R"("head_dim": 2, "rope_scaling": {"type": "longrope", "short_factor": [1],
                  "long_factor": [2], "short_mscale": 1.25, "long_mscale": 1.5, "original_max_position_embeddings": 4096})")
          .longrope(),
      IsProto("factor: 32 original_length: 4096 short_factors: 1 long_factors: "
              "2 short_amplitude: 1.25 long_amplitude: 1.5"));
}

TEST(RotaryConfigTest, EqualLlama3FactorsMakeAStep) {
  const auto members = [](int high) {
    return absl::StrCat(
        R"("rope_scaling": {"rope_type": "llama3", "factor": 16, "low_freq_factor": 2, "high_freq_factor": )",
        high, "}");
  };
  EXPECT_EQ(RotaryOf("llama4_text", members(2)).llama3().high_freq_factor(),
            2 + 0x1p-51);
  EXPECT_THAT(Resolved("llama4_text", members(1)),
              IsInvalid("high_freq_factor is 1"));
}

TEST(RotaryConfigTest, DeepSeekRotatesASliceAndScalesItsSoftmax) {
  const auto response =
      ValueOf(Resolved("deepseek_v3", R"("rope_interleave": false,
      "rope_scaling": {"type": "yarn", "factor": 40, "mscale": 1, "mscale_all_dim": 1})"));
  EXPECT_EQ(response.spec().rotary().pairing(), v1::PAIRING_HALF);
  EXPECT_NEAR(response.softmax_scale(), 0.135234,
              1e-6);  // 1.368888^2 / 192^0.5
  EXPECT_THAT(NotesOf(response),
              HasSubstr("head_dim to 192 and rotary_start to 128"));
  EXPECT_THAT(Resolved("deepseek_v3", R"("rope_interleave": null)"),
              IsInvalid("true or false"));
}

TEST(RotaryConfigTest, OldScalingReachesOnlyTheLayersThatTakeIt) {
  const std::string scaling =
      R"("rope_scaling": {"rope_type": "linear", "factor": 8})";
  EXPECT_EQ(
      RotaryOf("gemma3_text", scaling, "full_attention").linear().factor(), 8);
  EXPECT_FALSE(
      RotaryOf("gemma3_text", scaling, "sliding_attention").has_linear());
  EXPECT_EQ(
      RotaryOf("modernbert", scaling, "sliding_attention").linear().factor(),
      8);
}

TEST(RotaryConfigTest, PerLayerKeysThatTransformersDropsAreRefused) {
  EXPECT_THAT(Resolved("gemma3_text",
                       R"("rope_scaling": {"type": "linear", "factor": 8})",
                       "full_attention"),
              IsInvalid("rename it to rope_type"));
  EXPECT_THAT(Resolved("olmo3", R"("rope_theta": 1e4)", "sliding_attention"),
              IsInvalid("rope_theta", "500000"));
  EXPECT_THAT(
      Resolved(
          "olmo3",
          R"("rope_scaling": {"rope_type": "yarn", "factor": 8, "truncate": false})",
          "full_attention"),
      IsInvalid("truncate"));
  EXPECT_THAT(Resolved("gemma3_text", R"("rope_parameters": {"rope_theta": 5})",
                       "full_attention"),
              IsInvalid("each layer type"));
}

TEST(RotaryConfigTest, Gemma4ReadsHeadWidthsByLayer) {
  const std::string types =
      R"("layer_types": ["full_attention", "sliding_attention", "full_attention"], )";
  const std::string both =
      types +
      R"("per_layer_config": {"00": {"head_dim": 64}, "02": {"head_dim": 64}})";
  EXPECT_EQ(RotaryOf("gemma4_text", both, "full_attention").head_dim(), 64);
  EXPECT_EQ(RotaryOf("gemma4_text", both, "sliding_attention").head_dim(), 256);
  EXPECT_THAT(Resolved("gemma4_text",
                       types + R"("per_layer_config": {"0": {"head_dim": 64}})",
                       "full_attention"),
              IsInvalid("per_layer_config.0.head_dim is 64", "256"));
}

}  // namespace
}  // namespace posenc
