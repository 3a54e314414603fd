// Model types, layer types, nested configs, and the families besides rotary.

#include <string>

#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ResolveModelTest, UnknownTypeIsRefusedWithTheWayToGiveASpec) {
  EXPECT_THAT(Resolved("llama9", R"("rope_theta": 1e4, "head_dim": 64)"),
              IsInvalid("\"llama9\"", "--spec", "posenc.torch.detect"));
  EXPECT_THAT(Resolved("llama9").status().message(),
              testing::Not(
                  testing::AnyOf(HasSubstr("half"), HasSubstr("interleaved"))));
  EXPECT_THAT(ResolveText("{}"), IsInvalid("model_type is not set", "--spec"));
  EXPECT_THAT(Resolved("llava", R"("text_config": {"model_type": "llama9"})"),
              IsInvalid("text_config.model_type", "llama9"));
  EXPECT_THAT(Resolved("llava", R"("text_config": {"model_type": "llava"})"),
              IsInvalid("text_config.text_config", "required"));
  EXPECT_THAT(Resolved("bert", R"("position_embedding_type": "relative_key")"),
              IsInvalid("relative_key"));
}

TEST(ResolveModelTest, SeveralEncodingsNeedALayerType) {
  EXPECT_THAT(Resolved("gemma3"),
              IsInvalid("layer_type", "full_attention, sliding_attention"));
  EXPECT_THAT(Resolved("t5"), IsInvalid("layer_type", "encoder, decoder"));
  EXPECT_EQ(
      RotaryOf("gemma3_text", R"("layer_types": ["sliding_attention"])").base(),
      1e4);
}

TEST(ResolveModelTest, LayerTypeThatTheModelLacksIsRefused) {
  EXPECT_THAT(Resolved("llama", "", "encoder"),
              IsInvalid("\"encoder\"", "do not give"));
  EXPECT_THAT(Resolved("t5", "", "Encoder"), IsInvalid("encoder, decoder"));
  EXPECT_THAT(Resolved("gemma3_text", R"("layer_types": ["sliding_attention"])",
                       "full_attention"),
              IsInvalid("no layer type"));
  EXPECT_THAT(Resolved("cohere2", "", "full_attention"),
              IsInvalid("no position encoding", "sliding_attention"));
  EXPECT_OK(Resolved("qwen2", R"("layer_types": ["full_attention"])",
                     "full_attention"));
}

TEST(ResolveModelTest, ObviousLayerIsChosenWithANote) {
  const auto whisper = ValueOf(Resolved("whisper"));
  EXPECT_THAT(whisper.layer_types(), ElementsAre("encoder", "decoder"));
  EXPECT_THAT(NotesOf(whisper), HasSubstr("The decoder's is learned"));
  const auto qwen = ValueOf(Resolved("qwen3_5"));
  EXPECT_THAT(qwen.layer_types(), ElementsAre("full_attention", "vision"));
  EXPECT_THAT(NotesOf(qwen), HasSubstr("linear_attention layers have no"));
}

TEST(ResolveModelTest, OlderQwenVlFilesAreFlat) {
  EXPECT_THAT(
      RotaryOf(
          "qwen2_vl",
          R"("hidden_size": 64, "num_attention_heads": 4, "rope_theta": 5e4,
                  "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]})"),
      IsProto("head_dim: 16 rotary_dim: 16 pairing: PAIRING_HALF base: 5e4 "
              "axes { split: AXIS_SPLIT_SECTIONS pairs: [2, 3, 3] }"));
}

TEST(ResolveModelTest, OuterKeysMustBeCopiesOfTheNestedOnes) {
  EXPECT_OK(Resolved("qwen2_5_vl",
                     R"("rope_theta": 1e6, "rope_scaling": {"type": "mrope"},
      "text_config": {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}})"));
  EXPECT_THAT(
      Resolved(
          "qwen2_5_vl",
          R"("rope_scaling": {"type": "yarn", "factor": 4}, "text_config": {})"),
      IsInvalid("rope_scaling", "move the key into text_config"));
  EXPECT_THAT(Resolved("llama4", R"("head_dim": 64)"),
              IsInvalid("text_config.head_dim"));
  EXPECT_THAT(Resolved("mistral3"), IsInvalid("text_config", "required"));
}

TEST(ResolveModelTest, NestedConfigMayNameItsOwnType) {
  const std::string parts =
      R"("text_config": {"model_type": "ministral3"}, "vision_config": {})";
  EXPECT_EQ(RotaryOf("mistral3", parts).yarn().factor(), 16);
  EXPECT_EQ(RotaryOf("mistral3", parts, "vision").axes().split(),
            v1::AXIS_SPLIT_DEALT);
}

TEST(ResolveModelTest, ScalesOutsideTheTableAreReported) {
  const auto gemma =
      ValueOf(Resolved("gemma2", R"("query_pre_attn_scalar": 64)"));
  EXPECT_EQ(gemma.embedding_scale(), 48);
  EXPECT_EQ(gemma.softmax_scale(), 0.125);
  EXPECT_EQ(ValueOf(Resolved("m2m_100")).embedding_scale(), 32);
  EXPECT_EQ(ValueOf(Resolved("marian")).embedding_scale(), 1);
  EXPECT_EQ(ValueOf(Resolved("marian", R"("scale_embedding": true)"))
                .embedding_scale(),
            32);
  EXPECT_EQ(
      ValueOf(Resolved("marian", R"("decoder_attention_heads": 4)", "decoder"))
          .softmax_scale(),
      0.0625);
  EXPECT_EQ(ValueOf(Resolved("musicgen_decoder", R"("scale_embedding": true)"))
                .embedding_scale(),
            1);
  EXPECT_EQ(ValueOf(Resolved("t5", "", "encoder")).softmax_scale(), 1);
  EXPECT_FALSE(ValueOf(Resolved("whisper")).has_embedding_scale());
}

TEST(ResolveModelTest, FalconWithAlibiIsExactAndNamesItsMode) {
  const auto response = ValueOf(Resolved(
      "falcon",
      R"("alibi": true, "num_attention_heads": 32, "rope_theta": 1e4)"));
  EXPECT_THAT(response.spec(), IsProto("alibi { heads: 32 }"));
  EXPECT_THAT(NotesOf(response), HasSubstr("--compatibility falcon-bfloat16"));
}

TEST(ResolveModelTest, MptFollowsItsOwnOptions) {
  const auto response =
      ValueOf(Resolved("mpt", R"("attn_config": {"alibi_bias_max": 16})"));
  EXPECT_EQ(response.spec().alibi().max_bias(), 16);
  EXPECT_THAT(NotesOf(response), HasSubstr("transformers 5.17 ignores"));
  EXPECT_THAT(Resolved("mpt", R"("attn_config": {"alibi": false})"),
              IsInvalid("attn_config.alibi"));
}

TEST(ResolveModelTest, FairseqPositionsStartAfterThePaddingId) {
  EXPECT_THAT(
      ValueOf(Resolved("m2m_100", R"("d_model": 15, "pad_token_id": 3)"))
          .spec()
          .sinusoidal(),
      IsProto("dim: 15 layout: LAYOUT_SIN_COS frequency_shift: 1 "
              "position_offset: 4 padding_row: 3 odd_rule: ODD_RULE_ZERO"));
  EXPECT_EQ(ValueOf(Resolved("xglm", R"("pad_token_id": 0)"))
                .spec()
                .sinusoidal()
                .position_offset(),
            2);
}

TEST(ResolveModelTest, PartsAreChosenByName) {
  EXPECT_THAT(ValueOf(Resolved("llama4")).layer_types(),
              ElementsAre("chunked_attention", "vision"));
  EXPECT_EQ(ValueOf(Resolved("qwen2_vl", "", "vision")).merge_size(), 2);
  EXPECT_EQ(
      ValueOf(Resolved("qwen2_5_omni", "", "thinker.vision")).merge_size(), 2);
}

TEST(ResolveModelTest, PartOfAnUnknownWrapperMustBeAskedFor) {
  const std::string part = R"("llm_config": {"model_type": "qwen2"})";
  EXPECT_THAT(Resolved("mine", part),
              IsInvalid("\"mine\"", "one of its parts (llm)"));
  EXPECT_THAT(NotesOf(ValueOf(Resolved("mine", part, "llm"))),
              HasSubstr("not in the catalog"));
}

TEST(ResolveModelTest, SizesThatTheModelCannotHaveAreRefused) {
  EXPECT_THAT(Resolved("speech_to_text", R"("pad_token_id": 0)"),
              IsInvalid("pad_token_id is 0"));
  EXPECT_THAT(Resolved("whisper", R"("d_model": 385)"),
              IsInvalid("d_model is 385"));
  EXPECT_THAT(Resolved("detr", R"("d_model": 258)"),
              IsInvalid("multiple of 4"));
  EXPECT_THAT(Resolved("vit_mae", R"("image_size": [224, 112])"),
              IsInvalid("square"));
  EXPECT_THAT(
      Resolved("t5", R"("relative_attention_max_distance": 16)", "decoder"),
      IsInvalid("from 17"));
}

TEST(ResolveModelTest, CustomCodeIsPointedOut) {
  EXPECT_THAT(NotesOf(ValueOf(Resolved("phi3", R"("auto_map": {})"))),
              HasSubstr("auto_map"));
}

}  // namespace
}  // namespace posenc
