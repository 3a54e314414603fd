// An input is a line with a layer type or a layer's number, and then a config.

#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/encodings/checked_spec.h"
#include "core/models/catalog.h"
#include "core/models/resolve.h"
#include "core/models/spec_template.h"
#include "tests/fuzz/target.h"

namespace posenc::fuzz {
namespace {

absl::StatusOr<v1::ResolveModelResponse> ResolveInput(
    const std::string& input) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(input, absl::MaxSplits('\n', 1));
  v1::ResolveModelRequest request;
  if (int layer = 0; absl::SimpleAtoi(parts.first, &layer)) {
    request.set_layer(layer);
  } else {
    request.set_layer_type(parts.first);
  }
  request.set_describe(true);
  request.set_config_json(parts.second);
  return ResolveModel(request);
}

// One model for each shape of entry, which keeps the seeds few.
const std::vector<std::string>& ModelTypes() {
  static const std::vector<std::string> types = [] {
    std::vector<std::string> found;
    std::set<std::string> shapes;
    const v1::ListModelsResponse catalog = models::ListCatalog();
    for (const v1::CatalogEntry& listed : catalog.models()) {
      if (listed.format() != v1::CONFIG_FORMAT_TRANSFORMERS) continue;
      const models::Json fields =
          models::FindEntry(listed.format(), listed.name())->flatten();
      bool is_new = false;
      for (const auto& field : fields.items()) {
        if (!absl::StrContains(field.key(), "/defaults/") &&
            !absl::StartsWith(field.key(), "/a")) {
          is_new |=
              shapes.insert(field.key().substr(field.key().rfind('/'))).second;
        }
      }
      if (is_new) found.push_back(listed.name());
    }
    return found;
  }();
  return types;
}

bool RunModel(const std::string& input) {
  absl::StatusOr<v1::ResolveModelResponse> model = ResolveInput(input);
  if (!Accepted(model.status())) return false;
  Require(
      v1::ResolveModelResponse().ParseFromString(model->SerializeAsString()),
      "a client can parse the answer");
  Require(std::isfinite(model->embedding_scale()) &&
              std::isfinite(model->softmax_scale()),
          "a model's scales are finite");
  if (!model->has_spec()) return true;
  RequireOk(
      CheckedSpec::Create(models::WithLength(model->spec(), 100)).status(),
      "a model's spec is valid, for an error must name the config's key");
  return true;
}

std::vector<std::string> ModelSeeds() {
  std::vector<std::string> inputs;
  for (const std::string& type : ModelTypes()) {
    for (const char* layer :
         {"", "1", "decoder", "sliding_attention", "vision"}) {
      inputs.push_back(
          absl::StrCat(layer, "\n{\"model_type\": \"", type, "\"}"));
    }
  }
  for (
      const char* config : {
          R"({"dim": 64, "n_heads": 2, "n_layers": 4, "use_scaled_rope": true})",
          R"({"_class_name": "CosmosTransformer3DModel"})",
          R"({"_class_name": "PixArtTransformer2DModel"})",
          R"({"architecture": "eva02_tiny_patch14_224"})",
          R"({"general.architecture": "gemma3", "gemma3.block_count": 6,
              "gemma3.attention.key_length": 4, "rope_freqs.weight": [1, 2]})",
      }) {
    inputs.push_back(absl::StrCat("\n", config));
  }
  for (const char* scaling : {
           R"("type": "linear", "factor": 2)",
           R"("rope_type": "dynamic", "factor": 2.0)",
           R"("rope_type": "llama3", "factor": 8, "low_freq_factor": 1, )"
           R"("high_freq_factor": 4, "original_max_position_embeddings": 512)",
           R"("rope_type": "yarn", "factor": 4, "beta_fast": 32, "mscale": 1)",
           R"("rope_type": "longrope", "short_factor": [1, 1], )"
           R"("long_factor": [2, 3], "original_max_position_embeddings": 512)",
           R"("rope_type": "proportional", "partial_rotary_factor": 0.5)",
       }) {
    for (const char* type : {"llama", "phi3", "deepseek_v3"}) {
      inputs.push_back(absl::StrCat(
          "\n{\"model_type\": \"", type,
          R"(", "hidden_size": 8, "num_attention_heads": 2, "rope_scaling": {)",
          scaling, "}}"));
    }
  }
  inputs.emplace_back(
      "\n"
      R"({"model_type": "llava", "text_config": {"model_type": "llama"}})");
  std::erase_if(inputs, [](const std::string& input) {
    return !ResolveInput(input).ok();
  });
  return inputs;
}

// Those that the seeds read or default, and those that none of them reaches.
const std::vector<std::string>& ConfigKeys() {
  static const std::vector<std::string> keys = [] {
    std::set<std::string> found = absl::StrSplit(
        "attention_factor attn_config auto_map full_attention layer_types "
        "llama_4_scaling_beta long_mscale mrope_interleaved mscale_all_dim "
        "per_layer_config position_embedding_type rope_parameters rope_scaling "
        "rotary short_mscale sliding_attention text_config truncate "
        "vision_config",
        ' ');
    for (const std::string& seed : ModelSeeds()) {
      v1::ResolveModelResponse model = *ResolveInput(seed);
      model.mutable_keys_read()->MergeFrom(model.defaults_applied());
      for (const v1::ConfigValue& value : model.keys_read()) {
        found.insert(value.key().substr(value.key().rfind('.') + 1));
      }
    }
    return std::vector<std::string>(found.begin(), found.end());
  }();
  return keys;
}

const std::vector<std::string>& ConfigValues() {
  static const std::vector<std::string> values = absl::StrSplit(
      R"(0 1 2 3 4 6 64 -1 0.5 0.25 1.0 0.999 1e-9 1e-320 1e9 1e30 1e308 65536 )"
      R"(65537 2147483648 9007199254740993 9223372036854775807 NaN Infinity )"
      R"(true false null {} [] [1,1] [0,2] [1,1,0] [16,24,24] [1e308,1e-300] )"
      R"("" "8" "default" "yarn" "dynamic" "longrope" "mrope" "su" "sine" )"
      R"(["full_attention"] {"rope_type":"yarn","factor":2})",
      ' ');
  return values;
}

// Adds a member to an object, or replaces a value or the model's type.
void MutateConfig(std::string& input, Mutation& mutation) {
  const char sought = mutation.OneIn(2) ? '{' : ':';
  std::vector<size_t> places;
  for (size_t i = 0; i < input.size(); ++i) {
    if (input[i] == sought) places.push_back(i + 1);
  }
  if (places.empty()) return mutation.mutate_bytes(input);
  const size_t at = mutation.Pick(places);
  std::string value = mutation.Pick(ConfigValues());
  if (sought == '{') {
    input.insert(at, absl::StrCat("\"", mutation.Pick(ConfigKeys()),
                                  "\":", value, input[at] == '}' ? "" : ","));
    return;
  }
  if (absl::EndsWith(input.substr(0, at), "\"model_type\":")) {
    value = absl::StrCat("\"", mutation.Pick(ModelTypes()), "\"");
  }
  input.replace(at, input.find_first_of(",}", at) - at, value);
}

}  // namespace

Target ModelTarget() {
  std::vector<std::string> dictionary = ConfigValues();
  for (const std::string& key : ConfigKeys()) {
    dictionary.push_back(absl::StrCat("\"", key, "\":"));
  }
  dictionary.insert(dictionary.end(),
                    {"vision", "text", "\xEF\xBB\xBF", "\\u0000", "\\ud800"});
  return {"model", RunModel, ModelSeeds, dictionary, MutateConfig};
}

}  // namespace posenc::fuzz
