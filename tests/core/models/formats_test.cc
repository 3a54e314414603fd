// Configs that are not transformers', and comparisons between formats.

#include <string>

#include "absl/strings/str_replace.h"
#include "core/models/compare.h"
#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::RotarySpec RotaryIn(const std::string& config) {
  return ValueOf(ResolveText(config)).spec().rotary();
}

TEST(ParamsTest, MetasKeysMeanInterleavedWeightsEvenWithAModelType) {
  for (const std::string type : {"", R"("model_type": "llama", )"}) {
    EXPECT_THAT(RotaryIn("{" + type + R"("dim": 2048, "n_heads": 32})"),
                IsProto("head_dim: 64 rotary_dim: 64 pairing: "
                        "PAIRING_INTERLEAVED base: 1e4"));
  }
  EXPECT_EQ(
      RotaryIn(R"({"dim": 64, "n_heads": 2, "use_hf_rope": true})").pairing(),
      v1::PAIRING_HALF);
}

TEST(ParamsTest, ScalingsAreRead) {
  EXPECT_THAT(RotaryIn(R"({"dim": 64, "n_heads": 2, "use_scaled_rope": true})")
                  .llama3(),
              IsProto("factor: 8 original_length: 8192 low_freq_factor: 1 "
                      "high_freq_factor: 4"));
  const v1::RotarySpec mistral =
      RotaryIn(R"({"dim": 64, "n_heads": 2, "yarn": {"factor": 16,
      "original_max_position_embeddings": 512, "beta": 4, "alpha": 1, "apply_scale": false}})");
  EXPECT_THAT(
      mistral.yarn(),
      IsProto("factor: 16 original_length: 512 beta_fast: 4 beta_slow: 1"));
  EXPECT_EQ(mistral.amplitude(), 1);
  EXPECT_THAT(ResolveText(R"({"dim": 64, "n_heads": 2, "rope_ratio": 9})"),
              IsInvalid("rope_ratio"));
}

TEST(ParamsTest, BaseThatIsNotFiniteIsRefused) {
  EXPECT_THAT(ResolveText(R"({"dim": 8, "n_heads": 1, "rope_theta": NaN})"),
              IsInvalid("rope_theta is NaN", "a finite number"));
}

TEST(ParamsTest, SizesInAnotherFormatsKeysAreRefused) {
  EXPECT_THAT(
      Resolved("qwen2", R"("dim": 896, "n_heads": 14)"),
      IsInvalid("dim is 896", "hidden_size is not set", "another format"));
}

TEST(DiffusersTest, ClassNameChoosesTheEntry) {
  EXPECT_THAT(RotaryIn(R"({"_class_name": "WanTransformer3DModel"})").axes(),
              IsProto("split: AXIS_SPLIT_RESTARTED pairs: [22, 21, 21]"));
  EXPECT_THAT(
      ResolveText(
          R"({"_class_name": "FluxTransformer2DModel", "axes_dims_rope": [8, 8, 8]})"),
      IsInvalid("axes_dims_rope", "64 pairs"));
  EXPECT_THAT(ResolveText(R"({"_class_name": "UNet2DModel"})"),
              IsInvalid("not in the catalog"));
}

TEST(TimmTest, ArgumentsThatMayChangeTheEncodingAreRefused) {
  const std::string eva =
      R"({"architecture": "eva02_base_patch14_448", "model_args": )";
  EXPECT_EQ(RotaryIn(eva + R"({"num_classes": 3}})").linear().factor(), 2);
  EXPECT_THAT(ResolveText(eva + R"({"embed_dim": 3}})"),
              IsInvalid("model_args"));
}

std::string Gguf(const std::string& name, const std::string& members = "") {
  return absl::StrReplaceAll(
      R"({"general.architecture": "@", "@.block_count": 32,
      "@.attention.key_length": 4, "@.rope.freq_base": 1e4)" +
          members + "}",
      {{"@", name}});
}

v1::CompareModelsResponse Compared(const std::string& one,
                                   const std::string& other) {
  v1::CompareModelsRequest request;
  request.mutable_model()->set_config_json(one);
  request.mutable_against()->set_config_json(other);
  return ValueOf(CompareModels(request));
}

TEST(GgufConfigTest, RopeFreqsAreDivisors) {
  EXPECT_THAT(RotaryIn(Gguf("llama", R"(, "rope_freqs.weight": [1, 8])"))
                  .frequencies()
                  .values(),
              ElementsAre(1, testing::DoubleEq(0.00125)));
  EXPECT_THAT(ResolveText(Gguf("llama", R"(, "rope_freqs.weight": [1, 0])")),
              IsInvalid("rope_freqs.weight", "2 positive numbers"));
}

TEST(GgufConfigTest, UnknownArchitectureOrKeyIsRefused) {
  EXPECT_THAT(ResolveText(Gguf("llama9")),
              IsInvalid("llama9", "not in the catalog"));
  EXPECT_THAT(ResolveText(Gguf("llama", R"(, "@.rope.twist": 2)")),
              IsInvalid("llama.rope.twist"));
  EXPECT_THAT(ResolveText(Gguf("llama", R"(, "@.rope.scaling.type": "ntk")")),
              IsInvalid("ntk"));
}

TEST(CompareModelsTest, PairingIsANoteOnlyWhereTheConversionChangesIt) {
  const auto llama =
      Compared(Gguf("llama"), R"({"model_type": "llama", "head_dim": 4})");
  EXPECT_TRUE(llama.same());
  EXPECT_THAT(llama.notes(), ElementsAre(HasSubstr("on purpose")));
  EXPECT_THAT(
      Compared(Gguf("llama"), R"({"model_type": "qwen2", "head_dim": 4})")
          .differences(),
      ElementsAre(HasSubstr("pairing is interleaved in the first and half")));
}

TEST(CompareModelsTest, DifferenceNamesItsLayers) {
  const auto gemma = Compared(
      R"({"model_type": "gemma3_text", "num_hidden_layers": 7})",
      R"({"model_type": "gemma3_text", "num_hidden_layers": 7, "rope_theta": 9})");
  EXPECT_FALSE(gemma.same());
  EXPECT_THAT(gemma.differences(), ElementsAre(HasSubstr("of layers 5 is")));
  EXPECT_THAT(
      Compared(
          R"({"model_type": "smollm3", "num_hidden_layers": 4})",
          R"({"model_type": "llama", "num_hidden_layers": 4, "rope_theta": 2e6})")
          .differences(),
      ElementsAre("The encoding of layers 3 is absent in the first and RoPE in "
                  "the second."));
}

TEST(CompareModelsTest, ScalingThatBeginsLateIsFound) {
  const std::string llama = R"({"model_type": "llama")";
  EXPECT_THAT(
      Compared(llama + "}",
               llama + R"(, "rope_scaling": {"type": "dynamic", "factor": 2}})")
          .differences(),
      ElementsAre(HasSubstr("for 2049 tokens")));
}

TEST(CompareModelsTest, WhatLiesOutsideTheSpecCounts) {
  const auto difference = [](const std::string& type, const std::string& key) {
    const std::string start = R"({"model_type": ")" + type + "\"";
    return absl::StrJoin(
        Compared(start + "}", start + ", " + key + "}").differences(), " ");
  };
  EXPECT_THAT(difference("marian", R"("scale_embedding": true)"),
              HasSubstr("embedding scale is 1 in the first and 32"));
  EXPECT_THAT(difference("roberta", R"("pad_token_id": 0)"),
              HasSubstr("row is 2 in the first and 1"));
  EXPECT_THAT(difference("swin", R"("use_absolute_embeddings": true)"),
              HasSubstr("learned"));
  EXPECT_THAT(difference("qwen2_vl_vision", R"("spatial_merge_size": 4)"),
              HasSubstr("merge size"));
}

TEST(CompareModelsTest, WhatWasNotComparedIsNeverSilent) {
  const std::string clip = R"({"model_type": "clip"})";
  EXPECT_THAT(Compared(clip, clip).notes(),
              testing::Contains(HasSubstr("one of vision")));

  v1::CompareModelsRequest request;
  const std::string smol =
      R"({"model_type": "smollm3", "num_hidden_layers": 4)";
  request.mutable_model()->set_config_json(smol + "}");
  request.mutable_against()->set_config_json(smol +
                                             R"(, "no_rope_layers": [1]})");
  EXPECT_THAT(CompareModels(request), IsInvalid("does not tell"));

  request.mutable_against()->set_config_json(
      smol + R"(, "no_rope_layers": [1, 1, 1, 1]})");
  request.mutable_model()->set_layer_type("full_attention");
  EXPECT_FALSE(ValueOf(CompareModels(request)).same());
}

TEST(CompareModelsTest, LearnedTablesAreComparedBySize) {
  const std::string gpt2 = R"({"model_type": "gpt2")";
  EXPECT_TRUE(Compared(gpt2 + "}", gpt2 + "}").same());
  EXPECT_FALSE(Compared(gpt2 + "}", gpt2 + R"(, "n_positions": 8})").same());
  EXPECT_FALSE(Compared(gpt2 + "}", Gguf("llama")).same());
}

}  // namespace
}  // namespace posenc
