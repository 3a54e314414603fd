// Choosing one layer, and the pattern over all of them.

#include <string>
#include <vector>

#include "core/base/text.h"
#include "tests/core/models/resolving.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each group's layers, with its base or "none".
std::vector<std::string> PatternOf(const std::string& config) {
  std::vector<std::string> pattern;
  const auto response = ValueOf(Described(config));
  for (const v1::LayerGroup& group : response.layers()) {
    pattern.push_back(absl::StrCat(
        FormatNumbers(group.layers()), ": ",
        group.has_spec() ? FormatReal(group.spec().rotary().base()) : "none"));
  }
  return pattern;
}

TEST(LayersTest, PatternFollowsTheConfigOrItsDefaults) {
  EXPECT_THAT(PatternOf(R"({"model_type": "llama"})"),
              ElementsAre("0-31: 10000"));
  EXPECT_THAT(PatternOf(R"({"model_type": "gemma3_text", "num_hidden_layers": 7,
                            "sliding_window_pattern": 3, "rope_theta": 5})"),
              ElementsAre("0-1, 3-4, 6: 10000", "2, 5: 5"));
  EXPECT_THAT(
      PatternOf(R"({"model_type": "qwen3_next", "num_hidden_layers": 8})"),
      ElementsAre("0-2, 4-6: none", "3, 7: 10000"));
  EXPECT_THAT(PatternOf(R"({"model_type": "granite_swa", "num_hidden_layers": 3,
                            "layer_rope_theta": [7, 0, 9]})"),
              ElementsAre("0: 7", "1: none", "2: 9"));
}

TEST(LayersTest, LayerThatDoesNotRotateHasASpecThatChangesNothing) {
  const std::string config =
      R"({"model_type": "smollm3", "num_hidden_layers": 4,
                                 "no_rope_layers": [1, 1, 1, 0]})";
  const auto still = ValueOf(Described(config, 3));
  EXPECT_EQ(still.kind(), v1::ENCODING_KIND_NONE);
  EXPECT_THAT(still.spec().rotary(),
              IsProto("head_dim: 128 pairing: PAIRING_HALF proportional { "
                      "turning_pairs: 0 }"));
  EXPECT_EQ(ValueOf(Described(config, 2)).spec().rotary().base(), 2e6);
  EXPECT_THAT(NotesOf(ValueOf(Described(config))),
              HasSubstr("not rotated, such as layer 3"));
  EXPECT_THAT(Described(config, 4), IsInvalid("4 layers", "0 to 3"));
  EXPECT_THAT(Described(config, -1), IsInvalid("layer is -1"));
}

TEST(LayersTest, SmolLm3DoesNotRotateItsSlidingLayers) {
  EXPECT_THAT(
      Resolved("smollm3", R"("use_sliding_window": true, "sliding_window": 8)",
               "sliding_attention"),
      IsInvalid("no position encoding"));
}

TEST(LayersTest, ListThatDoesNotFitRefusesOnlyAChoiceOfLayer) {
  for (const std::string members :
       {R"("no_rope_layers": [1, 0])", R"("num_hidden_layers": 1e9)",
        R"("layer_types": [7])", R"("layer_types": [])", R"("layer_types": 5)",
        R"("no_rope_layer_interval": "4")"}) {
    const std::string config = R"({"model_type": "smollm3", )" + members + "}";
    EXPECT_TRUE(ValueOf(Described(config)).layers().empty()) << members;
    EXPECT_THAT(Described(config, 0), IsInvalid("does not tell")) << members;
  }
}

TEST(LayersTest, UnknownLayerTypeIsNotTakenForOneWithoutRope) {
  const auto response =
      ValueOf(Resolved("cohere2", R"("layer_types": ["sliding", "full"])"));
  EXPECT_TRUE(response.spec().has_rotary());
  EXPECT_THAT(NotesOf(response), HasSubstr("no known layer type"));
}

TEST(LayersTest, KeysThatTransformersSavesAreNotRefused) {
  EXPECT_EQ(RotaryOf("mistral4", R"("head_dim": 128, "rope_parameters":
      {"rope_type": "default", "partial_rotary_factor": 0.5})")
                .rotary_dim(),
            64);
  EXPECT_EQ(
      ValueOf(
          Described(R"({"model_type": "granitemoehybrid", "rope_theta": 1e4})"))
          .kind(),
      v1::ENCODING_KIND_NONE);
  ASSERT_OK(
      Resolved("llama", R"("per_layer_config": {"1": {"sliding_window": 8}})"));
  EXPECT_THAT(
      Resolved("llama", R"("per_layer_config": {"1": {"head_dim": 8}})"),
      IsInvalid("per_layer_config"));
}

}  // namespace
}  // namespace posenc
