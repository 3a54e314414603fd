// What the best-known entries of the catalog give for a config that leaves out
// all it can, and that every entry can be used.

#include <array>
#include <string>
#include <vector>

#include "core/models/catalog.h"
#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

struct Row {
  std::string type;
  std::string spec;
  int64_t max_length = 0;
  std::string layer_type;
  std::string members;
};

void PrintTo(const Row& row, std::ostream* out) { *out << row.type; }

std::string Turning(const char* pairing, int head_dim, int rotary_dim,
                    double base, const std::string& more) {
  return absl::StrCat("rotary { pairing: ", pairing, " head_dim: ", head_dim,
                      " rotary_dim: ", rotary_dim, " base: ", base, " ", more,
                      "}");
}

std::string Half(int head_dim, int rotary_dim, double base,
                 const std::string& more = "") {
  return Turning("PAIRING_HALF", head_dim, rotary_dim, base, more);
}

std::string Adjacent(int head_dim, int rotary_dim, double base) {
  return Turning("PAIRING_INTERLEAVED", head_dim, rotary_dim, base, "");
}

std::string Axes(const char* split, const char* pairs) {
  return absl::StrCat("axes { split: AXIS_SPLIT_", split, " pairs: [", pairs,
                      "] }");
}

std::string Fairseq(int dim) {
  return absl::StrCat("sinusoidal { dim: ", dim,
                      " layout: LAYOUT_SIN_COS frequency_shift: 1"
                      " position_offset: 2 padding_row: 1 }");
}

std::vector<Row> ExpectedRows() {
  const std::string qwen2_vl =
      Half(128, 128, 1e6, Axes("SECTIONS", "16, 24, 24"));
  const std::string qwen3_vl =
      Half(128, 128, 5e5, Axes("INTERLEAVED", "24, 20, 20"));
  const std::string qwen3_5 =
      Half(256, 64, 1e4, Axes("INTERLEAVED", "11, 11, 10"));
  const std::string qwen3_tower =
      Half(72, 72, 1e4, Axes("RESTARTED", "18, 18"));
  const std::string gemma4_global =
      Half(512, 512, 1e6, "proportional { turning_pairs: 64 factor: 1 }");
  const std::string marian = "sinusoidal { dim: 1024 layout: LAYOUT_SIN_COS }";
  const std::string musicgen =
      "sinusoidal { dim: 1024 layout: LAYOUT_COS_SIN frequency_shift: 1 }";
  const std::string t5_encoder =
      "t5_buckets { stack: T5_STACK_ENCODER buckets: 32 max_distance: 128 }";
  const std::string t5_decoder =
      "t5_buckets { stack: T5_STACK_DECODER buckets: 32 max_distance: 128 }";
  const std::string detr_axis =
      "axes { dim: 128 position_scale: 6.283185307179586 position_offset: 1 "
      "normalize: true normalize_epsilon: 1e-6 }";
  const std::string full = "full_attention";
  const std::string sliding = "sliding_attention";
  return {
      {"bloom", "alibi { heads: 8 }"},
      {"codegen", Adjacent(256, 64, 1e4), 2048},
      {"cohere", Adjacent(128, 128, 5e5), 8192},
      {"cohere2", Adjacent(128, 128, 1e4), 8192},
      {"deepseek_v2", Adjacent(64, 64, 1e4), 2048},
      {"deepseek_v3", Adjacent(64, 64, 1e4), 4096},
      {"detr",
       "grid { layout: LAYOUT_INTERLEAVED " + detr_axis + detr_axis + "}"},
      {"distilbert", "sinusoidal { dim: 768 layout: LAYOUT_INTERLEAVED }", 512,
       "", R"("sinusoidal_pos_embds": true)"},
      {"ernie4_5", Adjacent(128, 128, 5e5), 131072},
      {"falcon", Half(64, 64, 1e4), 2048},
      {"fsmt", Fairseq(1024), 1024},
      {"gemma", Half(256, 256, 1e4), 8192},
      {"gemma2", Half(256, 256, 1e4), 8192},
      {"gemma3", Half(256, 256, 1e6), 131072, full},
      {"gemma3_text", Half(256, 256, 1e4), 131072, sliding},
      {"gemma4", gemma4_global, 131072, full},
      {"gemma4_text", Half(256, 256, 1e4), 131072, sliding},
      {"glm", Adjacent(128, 64, 1e4), 131072},
      {"glm4", Adjacent(128, 64, 1e4), 131072},
      {"glm4_moe", Half(128, 64, 1e4), 131072, "", R"("head_dim": 128)"},
      {"gpt_neox", Half(96, 24, 1e4), 2048},
      {"gpt_oss",
       Half(64, 64, 1.5e5,
            "yarn { factor: 32 original_length: 4096 beta_fast: 32 beta_slow: "
            "1 truncate: false }"),
       131072},
      {"gptj", Adjacent(256, 64, 1e4), 2048},
      {"granite", Half(128, 128, 1e4), 2048},
      {"helium", Adjacent(128, 128, 1e5), 4096},
      {"llama", Half(128, 128, 1e4), 2048},
      {"llama4", Adjacent(128, 128, 5e5), 131072},
      {"llama4_text", Adjacent(128, 128, 5e5), 131072},
      {"llava", Half(128, 128, 1e4), 2048, "", R"("text_config": {})"},
      {"m2m_100", Fairseq(1024), 1024},
      {"marian", marian, 1024},
      {"ministral3",
       Half(128, 128, 1e6,
            "yarn { factor: 16 original_length: 16384 beta_fast: 32 beta_slow: "
            "1 truncate: true mscale: 1 mscale_all_dim: 1 }"),
       262144},
      {"mistral", Half(128, 128, 1e4), 131072},
      {"mistral3", Half(128, 128, 1e4), 131072, "", R"("text_config": {})"},
      {"mixtral", Half(128, 128, 1e6), 131072},
      {"modernbert", Half(64, 64, 1.6e5), 8192, full},
      {"modernbert", Half(64, 64, 1e4), 8192, sliding},
      {"mpt", "alibi { heads: 16 max_bias: 8 }", 2048},
      {"mt5", t5_encoder, 0, "encoder"},
      {"musicgen", musicgen, 2048},
      {"musicgen_decoder", musicgen, 2048},
      {"nemotron", Half(128, 64, 1e4), 4096},
      {"olmo", Half(128, 128, 1e4), 2048},
      {"olmo2", Half(128, 128, 1e4), 2048},
      {"olmo3", Half(128, 128, 5e5), 2048, full},
      {"olmo3", Half(128, 128, 5e5), 2048, sliding},
      {"pegasus", marian, 1024},
      {"persimmon", Half(64, 32, 1e4), 16384},
      {"phi", Half(64, 32, 1e4), 2048},
      {"phi3", Half(96, 96, 1e4), 4096},
      {"phimoe", Half(128, 128, 1e6), 131072},
      {"pixtral", Half(64, 64, 1e4, Axes("DEALT", "16, 16"))},
      {"qwen2", Half(128, 128, 1e4), 32768},
      {"qwen2_5_vl", qwen2_vl, 32768},
      {"qwen2_5_vl_text", qwen2_vl, 32768},
      {"qwen2_5_vl_vision", Half(224, 224, 1e4, Axes("RESTARTED", "56, 56"))},
      {"qwen2_moe", Half(128, 128, 1e4), 32768},
      {"qwen2_vl", qwen2_vl, 32768},
      {"qwen2_vl_text", qwen2_vl, 32768},
      {"qwen2_vl_vision", Half(80, 80, 1e4, Axes("RESTARTED", "20, 20"))},
      {"qwen3", Half(128, 128, 1e4), 32768},
      {"qwen3_5", qwen3_5, 32768},
      {"qwen3_5_moe", qwen3_5, 32768},
      {"qwen3_5_moe_text", qwen3_5, 32768},
      {"qwen3_5_moe_vision", qwen3_tower},
      {"qwen3_5_text", qwen3_5, 32768},
      {"qwen3_5_vision", qwen3_tower},
      {"qwen3_moe", Half(64, 64, 1e4), 32768},
      {"qwen3_next", Half(256, 64, 1e4), 32768},
      {"qwen3_vl", qwen3_tower, 0, "vision"},
      {"qwen3_vl", qwen3_vl, 128000},
      {"qwen3_vl_moe", qwen3_vl, 128000},
      {"qwen3_vl_moe_text", qwen3_vl, 128000},
      {"qwen3_vl_moe_vision", qwen3_tower},
      {"qwen3_vl_text", qwen3_vl, 128000},
      {"qwen3_vl_vision", qwen3_tower},
      {"smollm3", Half(128, 128, 2e6), 32768},
      {"speech_to_text", Fairseq(256), 1024, "decoder"},
      {"speech_to_text", Fairseq(256), 6000},
      {"stablelm", Half(80, 20, 1e4), 4096},
      {"starcoder2", Half(128, 128, 1e4), 4096},
      {"t5", t5_decoder, 0, "decoder"},
      {"t5", t5_encoder, 0, "encoder"},
      {"umt5", t5_decoder, 0, "decoder"},
      {"vit_mae",
       "grid { axes { dim: 256 length: 14 } axes { dim: 256 length: 14 } "
       "channel_order: [1, 0] layout: LAYOUT_SIN_COS class_rows: 1 }",
       0, "decoder"},
      {"vit_mae",
       "grid { axes { dim: 384 length: 14 } axes { dim: 384 length: 14 } "
       "channel_order: [1, 0] layout: LAYOUT_SIN_COS class_rows: 1 }"},
      {"whisper",
       "sinusoidal { dim: 384 layout: LAYOUT_SIN_COS frequency_shift: 1 }",
       1500},
      {"xglm", Fairseq(1024), 2048},
  };
}

constexpr std::array kLearnedTypes = {
    "bart",    "bert", "dinov2",     "dinov2_with_registers", "gpt2", "opt",
    "roberta", "vit",  "xlm-roberta"};

class ModelRowTest : public testing::TestWithParam<Row> {};

TEST_P(ModelRowTest, BareConfigGivesTheModelsDefaults) {
  const Row& row = GetParam();
  const auto response = Resolved(row.type, row.members, row.layer_type);
  ASSERT_OK(response);
  EXPECT_THAT(response->spec(), IsProto(row.spec));
  EXPECT_EQ(response->max_length(), row.max_length);
  EXPECT_EQ(response->model_type(), row.type);
}

INSTANTIATE_TEST_SUITE_P(All, ModelRowTest, testing::ValuesIn(ExpectedRows()),
                         [](const auto& info) {
                           const Row& row = info.param;
                           return row.layer_type.empty()
                                      ? row.type
                                      : row.type + "_for_" + row.layer_type;
                         });

TEST(CatalogTest, LearnedTablesNameTheImportCommand) {
  const auto is_learned = [](const std::string& what) {
    return Fails(absl::StatusCode::kFailedPrecondition, what, "learned",
                 "posenc store import CHECKPOINT --name NAME");
  };
  for (const char* type : kLearnedTypes) {
    EXPECT_THAT(Resolved(type), is_learned(type));
  }
  EXPECT_THAT(Resolved("distilbert"), is_learned("distilbert"));
  EXPECT_THAT(Resolved("whisper", "", "decoder"), is_learned("whisper"));
  EXPECT_THAT(Resolved("detr", R"("position_embedding_type": "learned")"),
              is_learned("detr"));
}

TEST(CatalogTest, ModelsThatHalfPairingWouldGetWrong) {
  for (const char* type :
       {"cohere2_moe", "deepseek_v32", "ernie4_5_moe", "glm_moe_dsa",
        "longcat_flash", "moonshine", "youtu"}) {
    EXPECT_EQ(RotaryOf(type, "").pairing(), v1::PAIRING_INTERLEAVED) << type;
  }
  EXPECT_TRUE(RotaryOf("nanochat", "").reversed());
  EXPECT_EQ(RotaryOf("gemma4_vision", "").pairing(), v1::PAIRING_HALF_PER_AXIS);
  EXPECT_THAT(
      RotaryOf("deepseek_v32", "", "indexer"),
      IsProto("head_dim: 128 pairing: PAIRING_HALF base: 1e4 rotary_dim: 64"));
  EXPECT_THAT(RotaryOf("ernie4_5_vl_moe_text",
                       R"("hidden_size": 24, "num_attention_heads": 2,
               "rope_parameters": {"mrope_section": [2, 2, 2]})")
                  .axes(),
              IsProto("split: AXIS_SPLIT_SECTIONS pairs: [2, 2, 2] pair_axes: "
                      "[1, 2, 1, 2, 0, 0]"));
}

TEST(CatalogTest, ModelsWithoutASpecAreDescribedOnRequest) {
  const auto gpt2 =
      ValueOf(Described(R"({"model_type": "gpt2", "n_positions": 77})"));
  EXPECT_FALSE(gpt2.has_spec());
  EXPECT_EQ(gpt2.kind(), v1::ENCODING_KIND_LEARNED);
  ASSERT_EQ(gpt2.tensors_size(), 1);
  EXPECT_THAT(gpt2.tensors(0),
              IsProto("name: 'wpe.weight' shape: [77, 768] "
                      "kind: ENCODING_KIND_LEARNED first_row: 0"));
  EXPECT_EQ(ValueOf(Described(R"({"model_type": "wav2vec2"})")).kind(),
            v1::ENCODING_KIND_CONVOLUTIONAL);
  EXPECT_EQ(ValueOf(Described(R"({"model_type": "mamba"})")).kind(),
            v1::ENCODING_KIND_NONE);
  EXPECT_EQ(ValueOf(Described(R"({"model_type": "xlnet"})")).kind(),
            v1::ENCODING_KIND_RELATIVE);
  EXPECT_THAT(Resolved("mamba"), Fails(absl::StatusCode::kFailedPrecondition,
                                       "no position encoding"));
}

// A formula with a typing mistake would abort.
TEST(CatalogTest, EveryFormulaParses) {
  int formulas = 0;
  const v1::ListModelsResponse catalog = models::ListCatalog();
  for (const v1::CatalogEntry& listed : catalog.models()) {
    const models::Json fields =
        models::FindEntry(listed.format(), listed.name())->flatten();
    for (const auto& [path, value] : fields.items()) {
      const bool is_formula = absl::StrContains(path, "/rotary/") ||
                              absl::StrContains(path, "/spec/") ||
                              absl::StartsWith(path, "/l") ||
                              absl::EndsWith(path, "_scale");
      if (!is_formula || !value.is_string() ||
          absl::StrContains(path, "defaults")) {
        continue;
      }
      models::Evaluate(value.get<std::string>(),
                       [](absl::string_view, bool) { return models::Json(4); });
      ++formulas;
    }
  }
  EXPECT_GT(formulas, 2000);
}

}  // namespace
}  // namespace posenc
