#include "core/models/checkpoint/layouts.h"

namespace posenc {
namespace {

std::vector<CheckpointLayout> MakeLayouts() {
  const std::string positions = "embeddings.position_embeddings.weight";
  const std::string words = "embeddings.word_embeddings.weight";
  const std::string types = "embeddings.token_type_embeddings.weight";
  const std::string patch_positions = "embeddings.position_embeddings";
  const std::string encoder_positions = "encoder.embed_positions.weight";
  const std::string decoder_positions = "decoder.embed_positions.weight";
  const std::string encoder_tokens = "encoder.embed_tokens.weight";
  const std::string decoder_tokens = "decoder.embed_tokens.weight";
  return {
      {.model_types = {"gpt2"},
       .position = "wpe.weight",
       .token = {"wte.weight"},
       .types_index_tokens = true},
      {.model_types = {"bert"},
       .position = positions,
       .token = {words},
       .token_type = types,
       .usual_token_types = 2},
      {.model_types = {"distilbert"},
       .position = positions,
       .token = {words},
       .mark = "transformer.layer.0.sa_layer_norm.weight"},
      {.model_types = {"roberta", "xlm-roberta"},
       .position = positions,
       .token = {words},
       .token_type = types,
       .usual_token_types = 1,
       .counts_from_padding_id = true},
      {.model_types = {"bart"},
       .layer_type = "encoder",
       .position = encoder_positions,
       .token = {encoder_tokens, "shared.weight", decoder_tokens},
       .mark = "encoder.layernorm_embedding.weight",
       .offset = 2,
       .may_scale_tokens = true},
      {.model_types = {"bart"},
       .layer_type = "decoder",
       .position = decoder_positions,
       .token = {decoder_tokens, "shared.weight", encoder_tokens},
       .mark = "decoder.layernorm_embedding.weight",
       .offset = 2,
       .may_scale_tokens = true},
      // Whisper's config has a `scale_embedding`, which the model ignores.
      {.model_types = {"whisper"},
       .layer_type = "decoder",
       .position = decoder_positions,
       .token = {decoder_tokens},
       .mark = "encoder.conv1.weight"},
      {.model_types = {"whisper"},
       .layer_type = "encoder",
       .position = encoder_positions,
       .mark = "encoder.conv1.weight"},
      {.model_types = {"opt"},
       .position = decoder_positions,
       .token = {decoder_tokens},
       .mark = "decoder.layers.0.fc1.weight",
       .foreign_mark = "decoder.layers.0.encoder_attn.q_proj.weight",
       .offset = 2,
       .padding_row = 1},
      {.model_types = {"dinov2_with_registers"},
       .position = patch_positions,
       .mark = "embeddings.register_tokens",
       .is_image = true,
       .note = "this model resizes its table with --antialias"},
      {.model_types = {"vit", "dinov2"},
       .position = patch_positions,
       .foreign_mark = "embeddings.distillation_token",
       .is_image = true},
  };
}

}  // namespace

const std::vector<CheckpointLayout>& KnownLayouts() {
  static const auto* const layouts = new std::vector(MakeLayouts());
  return *layouts;
}

}  // namespace posenc
