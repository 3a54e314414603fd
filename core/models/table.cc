// The table of models. To add one, add its row here and its expected answer to
// tests/core/models/table_test.cc. `./dev conformance` then checks the row
// against transformers, which is where the defaults come from.

#include "core/models/model.h"

namespace posenc::models {
namespace {

using enum EmbeddingScale;
using enum HeadDim;

constexpr v1::Pairing kInterleaved = v1::PAIRING_INTERLEAVED;

constexpr Setting Width(absl::string_view key, int64_t fallback) {
  return {key, fallback, "hidden_size"};
}

constexpr Setting Heads(absl::string_view key, int64_t fallback) {
  return {key, fallback, "num_attention_heads"};
}

constexpr Setting MaxLength(int64_t fallback) {
  return {"max_position_embeddings", fallback};
}

constexpr Sizes Usual(int64_t width, int64_t heads, int64_t max_length) {
  return {{"hidden_size", width},
          {"num_attention_heads", heads},
          MaxLength(max_length)};
}

constexpr Sizes Seq2Seq(int64_t width, int64_t heads, Setting max_length) {
  return {Width("d_model", width), Heads("encoder_attention_heads", heads),
          max_length};
}

std::vector<Layer> Stacks(int64_t heads, Setting decoder_length = {}) {
  return {{"encoder"},
          {"decoder",
           Table::kComputed,
           {{}, {"decoder_attention_heads", heads}, decoder_length}}};
}

// Layers with rotary parameters of their own.
Layer Full(absl::string_view base_key, double base, bool scaled) {
  return {"full_attention", Table::kComputed, {}, base_key, base, scaled};
}

Layer Sliding(absl::string_view base_key, double base, bool scaled) {
  return {"sliding_attention", Table::kComputed, {}, base_key, base, scaled};
}

std::vector<Model> BuildTable() {
  const std::vector<Layer> alternating = {{"full_attention"},
                                          {"sliding_attention"}};
  const Traits hybrid = {
      .layers = {{"full_attention"}, {"linear_attention", Table::kNone}}};
  const Traits tower = {.embedding = kNoTokens};
  const Traits learned_too = {
      .embedding = kNoTokens,
      .note = "The tower also adds a learned table to its patches."};
  const Traits t5 = {.layers = {{"encoder"}, {"decoder"}},
                     .must_choose = true,
                     .softmax = SoftmaxScale::kOne};

  const Sizes gptj_sizes = {Width("n_embd", 4096),
                            Heads("n_head", 16),
                            {"n_positions", 2048, "max_position_embeddings"}};
  const Rotary gptj = {.pairing = kInterleaved,
                       .head = kQuotient,
                       .rotary_dim = {"rotary_dim", 64}};
  const Rotary glm = {.pairing = kInterleaved, .head_dim = 128, .partial = 0.5};
  const Rotary qwen2_vl = {.head = kQuotient,
                           .base = 1e6,
                           .renamed = {{"mrope", "default"}},
                           .top_level_original = false,
                           .split = v1::AXIS_SPLIT_SECTIONS,
                           .sections = "[16, 24, 24]"};
  const Rotary qwen3_5 = {.head_dim = 256,
                          .partial = 0.25,
                          .split = v1::AXIS_SPLIT_INTERLEAVED,
                          .sections = "[11, 11, 10]"};
  const auto qwen3_vl = [](int64_t head_dim) {
    return Rotary{.head_dim = head_dim,
                  .base = 5e5,
                  .split = v1::AXIS_SPLIT_INTERLEAVED,
                  .sections = "[24, 20, 20]"};
  };
  const auto axial = [](v1::AxisSplit split) {
    return Rotary{.head = kQuotient,
                  .scalings = {"default"},
                  .renamed = {{"axial", "default"}},
                  .split = split};
  };
  const Rotary qwen_tower = axial(v1::AXIS_SPLIT_RESTARTED);
  const Sizes qwen3_tower = {{"hidden_size", 1152}, Heads("num_heads", 16)};
  const Sinusoidal marian = {.odd_rule = v1::ODD_RULE_EXTRA_SINE};
  const Sinusoidal fairseq = {.frequency_shift = 1,
                              .odd_rule = v1::ODD_RULE_ZERO,
                              .offset = Offset::kAfterPadding};

  // clang-format off
  return {
      // Rotary.
      {"codegen", gptj_sizes, gptj},
      {"cohere", Usual(8192, 64, 8192), Rotary{.pairing = kInterleaved, .base = 5e5}},
      {"cohere2", Usual(8192, 64, 8192), Rotary{.pairing = kInterleaved},
       {.layers = {{"sliding_attention"}, {"full_attention", Table::kNone}}}},
      {"deepseek_v2", Usual(4096, 32, 2048), Rotary{.pairing = kInterleaved, .head = kLatent}},
      {"deepseek_v3", Usual(7168, 128, 4096),
       Rotary{.pairing = kInterleaved, .interleave_key = "rope_interleave", .head = kLatent}},
      {"ernie4_5", Usual(1024, 16, 131072),
       Rotary{.pairing = kInterleaved, .head = kKeyNullDivides, .head_dim = 128, .base = 5e5}},
      {"falcon", {{"hidden_size", 4544, "n_embed"}, {"num_attention_heads", 71}, MaxLength(2048)},
       Rotary{.alibi_key = "alibi", .head = kQuotient}},
      {"gemma", Usual(3072, 16, 8192), Rotary{.head_dim = 256}, {.embedding = kRootOfWidth}},
      {"gemma2", Usual(2304, 8, 8192), Rotary{.head_dim = 256},
       {.layers = alternating, .embedding = kRootOfWidth, .softmax = SoftmaxScale::kQueryScalar}},
      {"gemma3_text", Usual(2304, 8, 131072), Rotary{.head_dim = 256, .top_level_original = false},
       {.layers = {Full("rope_theta", 1e6, true), Sliding("rope_local_base_freq", 1e4, false)},
        .must_choose = true, .embedding = kRootOfWidth, .softmax = SoftmaxScale::kQueryScalar}},
      {"gemma4_text", Usual(2304, 8, 131072),
       Rotary{.head = kPerLayer, .head_dim = 256,
              .parameters = R"({"sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
                  "full_attention": {"rope_type": "proportional", "rope_theta": 1e6,
                                     "partial_rotary_factor": 0.25}})",
              .top_level_original = false},
       {.layers = {Full("", 0, false), Sliding("", 0, false)},
        .must_choose = true, .embedding = kRootOfWidth, .softmax = SoftmaxScale::kOne}},
      {"glm", Usual(4096, 32, 131072), glm},
      {"glm4", Usual(4096, 32, 131072), glm},
      {"glm4_moe", Usual(4096, 96, 131072), Rotary{.partial = 0.5}},
      {"gpt_neox", Usual(6144, 64, 2048),
       Rotary{.head = kQuotient, .base_key = "rotary_emb_base", .partial_key = "rotary_pct",
              .partial = 0.25}},
      {"gpt_oss", Usual(2880, 64, 131072),
       Rotary{.head_dim = 64, .base = 1.5e5,
              .parameters = R"({"rope_type": "yarn", "factor": 32, "truncate": false,
                                "original_max_position_embeddings": 4096})"},
       {.layers = alternating}},
      {"gptj", gptj_sizes, gptj},
      {"granite", Usual(4096, 32, 2048), Rotary{},
       {.embedding = kMultiplier, .softmax = SoftmaxScale::kMultiplier}},
      {"helium", Usual(2560, 20, 4096), Rotary{.pairing = kInterleaved, .head_dim = 128, .base = 1e5}},
      {"llama", Usual(4096, 32, 2048), Rotary{},
       {.note = "The pairing is that of weights in transformers' format. Meta's original files "
                "are interleaved."}},
      {"llama4_text", Usual(5120, 40, 131072),
       Rotary{.pairing = kInterleaved, .head_dim = 128, .base = 5e5},
       {.layers = {{"chunked_attention"}, {"full_attention", Table::kNone}}}},
      {"ministral3", Usual(4096, 32, 262144),
       Rotary{.head_dim = 128,
              .parameters = R"({"rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1,
                  "mscale_all_dim": 1, "original_max_position_embeddings": 16384})"},
       {.note = "The model also multiplies each query by 1 + llama_4_scaling_beta x "
                "ln(1 + floor(position / original_max_position_embeddings))."}},
      {"mistral", Usual(4096, 32, 131072), Rotary{}},
      {"mixtral", Usual(4096, 32, 131072), Rotary{.base = 1e6}},
      {"modernbert", Usual(768, 12, 8192), Rotary{.head = kQuotient, .top_level_original = false},
       {.layers = {Full("global_rope_theta", 1.6e5, true), Sliding("local_rope_theta", 1e4, true)},
        .must_choose = true}},
      {"nemotron", Usual(6144, 48, 4096), Rotary{.partial = 0.5}},
      {"olmo", Usual(4096, 32, 2048), Rotary{}},
      {"olmo2", Usual(4096, 32, 2048), Rotary{}},
      {"olmo3", Usual(4096, 32, 2048), Rotary{.top_level_original = false},
       {.layers = {Full("rope_theta", 5e5, true), Sliding("", 5e5, false)}, .must_choose = true}},
      {"persimmon", Usual(4096, 64, 16384), Rotary{.head = kQuotient, .partial = 0.5}},
      {"phi", Usual(2048, 32, 2048), Rotary{.partial = 0.5}},
      {"phi3", Usual(3072, 32, 4096),
       Rotary{.partial = 1, .scalings = {"default", "longrope"},
              .renamed = {{"su", "longrope"}, {"yarn", "longrope"}}, .original_length = 4096}},
      {"phimoe", Usual(4096, 32, 131072),
       Rotary{.base = 1e6, .scalings = {"default", "longrope"}, .top_level_original = false,
              .mscales = true}},
      {"qwen2", Usual(4096, 32, 32768), Rotary{}},
      {"qwen2_moe", Usual(2048, 16, 32768), Rotary{}},
      {"qwen3", Usual(4096, 32, 32768), Rotary{.head_dim = 128}},
      {"qwen3_moe", Usual(2048, 32, 32768), Rotary{}},
      {"qwen3_next", Usual(2048, 16, 32768), Rotary{.head_dim = 256, .partial = 0.25}, hybrid},
      {"smollm3", Usual(2048, 16, 32768), Rotary{.base = 2e6},
       {.note = "Layers with a 0 in no_rope_layers, by default every fourth, are not rotated."}},
      {"stablelm", Usual(2560, 32, 4096), Rotary{.head = kQuotient, .partial = 0.25}},
      {"starcoder2", Usual(3072, 24, 4096), Rotary{}},

      // Rotary over (t, y, x).
      {"qwen2_vl_text", Usual(8192, 64, 32768), qwen2_vl},
      {"qwen2_5_vl_text", Usual(8192, 64, 32768), qwen2_vl},
      {"qwen3_vl_text", Usual(4096, 32, 128000), qwen3_vl(128)},
      {"qwen3_vl_moe_text", Usual(2048, 16, 128000), qwen3_vl(0)},
      {"qwen3_5_text", Usual(4096, 16, 32768), qwen3_5, hybrid},
      {"qwen3_5_moe_text", Usual(2048, 16, 32768), qwen3_5, hybrid},

      // Vision towers, rotary over (y, x).
      {"pixtral", {{"hidden_size", 1024}, {"num_attention_heads", 16}},
       axial(v1::AXIS_SPLIT_DEALT), tower},
      {"qwen2_vl_vision", {{"embed_dim", 1280}, Heads("num_heads", 16)}, qwen_tower, tower},
      {"qwen2_5_vl_vision", {{"hidden_size", 3584}, Heads("num_heads", 16)}, qwen_tower, tower},
      {"qwen3_vl_vision", qwen3_tower, qwen_tower, learned_too},
      {"qwen3_vl_moe_vision", qwen3_tower, qwen_tower, learned_too},
      {"qwen3_5_vision", qwen3_tower, qwen_tower, learned_too},
      {"qwen3_5_moe_vision", qwen3_tower, qwen_tower, learned_too},
      {"gemma4_vision", {}, Inexpressible{"it pairs channels within each axis's half of a head"}},
      {"llama4_vision_model", {},
       Inexpressible{"it puts x before y, counts both from 1 and leaves its class token unturned"}},

      // Sinusoids.
      {"distilbert", {Width("dim", 768), Heads("n_heads", 12), MaxLength(512)},
       Sinusoidal{.layout = v1::LAYOUT_INTERLEAVED, .odd_rule = v1::ODD_RULE_EXTRA_SINE,
                  .enabling_key = "sinusoidal_pos_embds"},
       {.note = "Checkpoints store this table, so a loaded one has their rounding."}},
      {"fsmt", Seq2Seq(1024, 16, MaxLength(1024)), fairseq,
       {.layers = Stacks(16), .embedding = kRootUnlessDisabled}},
      {"m2m_100", Seq2Seq(1024, 16, MaxLength(1024)), fairseq,
       {.layers = Stacks(16), .embedding = kRootUnlessDisabled}},
      {"marian", Seq2Seq(1024, 16, MaxLength(1024)), marian,
       {.layers = Stacks(16), .embedding = kRootIfEnabled}},
      {"musicgen_decoder", Usual(1024, 16, 2048),
       Sinusoidal{.layout = v1::LAYOUT_COS_SIN, .frequency_shift = 1, .odd_rule = v1::ODD_RULE_ZERO},
       {.note = "The model does not apply scale_embedding."}},
      {"pegasus", Seq2Seq(1024, 16, MaxLength(1024)), marian,
       {.layers = Stacks(16), .embedding = kRootIfEnabled}},
      {"speech_to_text", Seq2Seq(256, 4, {"max_source_positions", 6000}),
       Sinusoidal{.frequency_shift = 1, .odd_rule = v1::ODD_RULE_ZERO,
                  .offset = Offset::kAfterPadding, .min_padding_id = 1},
       {.layers = Stacks(4, {"max_target_positions", 1024}), .embedding = kRootUnlessDisabled}},
      {"whisper", Seq2Seq(384, 6, {"max_source_positions", 1500}), Sinusoidal{.frequency_shift = 1},
       {.layers = {{"encoder"}, {"decoder", Table::kLearned}}, .embedding = kNoTokens,
        .note = "Checkpoints store this table, so a loaded one has their rounding."}},
      {"xglm", {Width("d_model", 1024), Heads("attention_heads", 16), MaxLength(2048)},
       Sinusoidal{.frequency_shift = 1, .odd_rule = v1::ODD_RULE_ZERO, .offset = Offset::kTwo},
       {.embedding = kRootUnlessDisabled}},

      // Grids.
      {"detr", Seq2Seq(256, 8, {}), DetrGrid{},
       {.embedding = kNoTokens,
        .note = "The table is added to the queries and keys of each layer, not to the input."}},
      {"vit_mae", {{"hidden_size", 768}, {"num_attention_heads", 12}}, MaeGrid{},
       {.layers = {{"encoder"},
                   {"decoder", Table::kComputed,
                    {{"decoder_hidden_size", 512}, {"decoder_num_attention_heads", 16}}}},
        .embedding = kNoTokens}},

      // Biases.
      {"bloom", {{"hidden_size", 64, "n_embed"}, Heads("n_head", 8)}, Alibi{}},
      {"mpt", {Width("d_model", 2048), Heads("n_heads", 16), {"max_seq_len", 2048}},
       Alibi{"attn_config"}},
      {"mt5", {}, T5Buckets{}, t5},
      {"t5", {}, T5Buckets{}, t5},
      {"umt5", {}, T5Buckets{}, t5},

      // Learned tables.
      {"bart", {}, Learned{}},
      {"bert", {}, Learned{}},
      {"dinov2", {}, Learned{}},
      {"dinov2_with_registers", {}, Learned{}},
      {"gpt2", {}, Learned{}},
      {"opt", {}, Learned{}},
      {"roberta", {}, Learned{}},
      {"vit", {}, Learned{}},
      {"xlm-roberta", {}, Learned{}},

      // Models made of the above.
      {"gemma3", {}, Composite{"gemma3_text"}},
      {"gemma4", {}, Composite{"gemma4_text", "gemma4_vision"}},
      {"llama4", {}, Composite{"llama4_text", "llama4_vision_model"}},
      {"llava", {}, Composite{.text_type = "llama", .vision_type = "clip_vision_model", .open = true}},
      {"mistral3", {}, Composite{.text_type = "mistral", .vision_type = "pixtral", .open = true}},
      {"musicgen", {}, Composite{.text_type = "musicgen_decoder", .text_key = "decoder"}},
      {"qwen2_vl", {},
       Composite{.text_type = "qwen2_vl_text", .vision_type = "qwen2_vl_vision", .flat = true}},
      {"qwen2_5_vl", {},
       Composite{.text_type = "qwen2_5_vl_text", .vision_type = "qwen2_5_vl_vision", .flat = true}},
      {"qwen3_vl", {}, Composite{"qwen3_vl_text", "qwen3_vl_vision"}},
      {"qwen3_vl_moe", {}, Composite{"qwen3_vl_moe_text", "qwen3_vl_moe_vision"}},
      {"qwen3_5", {}, Composite{"qwen3_5_text", "qwen3_5_vision"}},
      {"qwen3_5_moe", {}, Composite{"qwen3_5_moe_text", "qwen3_5_moe_vision"}},
  };
  // clang-format on
}

}  // namespace

absl::Span<const Model> AllModels() {
  static const auto& table = *new std::vector<Model>(BuildTable());
  return table;
}

const Model* FindModel(absl::string_view type) {
  for (const Model& model : AllModels()) {
    if (model.type == type) return &model;
  }
  return nullptr;
}

}  // namespace posenc::models
