#include "core/models/resolve.h"

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/json/parse.h"
#include "core/models/families.h"

namespace posenc {
namespace models {
namespace {

constexpr absl::string_view kVision = "vision";

// The row of the type in `key`. Refuses the answer and gives null if none.
const Model* LookUp(const Key& key, std::optional<absl::string_view> fallback) {
  if (!key.present() && !fallback.has_value()) {
    key.answer().Refuse(
        key.Stated(), ", so this is not a transformers config.json; ", kByHand);
    return nullptr;
  }
  const std::string type = key.Text(fallback);
  const Model* model = FindModel(type);
  if (model == nullptr) {
    key.answer().Refuse(key.present()
                            ? key.Stated()
                            : absl::StrCat(key.path(), " defaults to ", type),
                        ", which is not a known model, and a guess could be "
                        "silently wrong; ",
                        kByHand);
  }
  return model;
}

// The kinds of layer that this config has, the default first.
std::vector<Layer> LayersOf(const Model& model, const Key& config) {
  std::vector<Layer> layers = model.traits.layers;
  const Key listed = config["layer_types"];
  if (!std::holds_alternative<Rotary>(model.encoding) || !listed.present()) {
    return layers;
  }
  if (layers.empty()) layers = {{"full_attention"}, {"sliding_attention"}};
  const std::vector<std::string> names = listed.Texts();
  std::erase_if(layers, [&](const Layer& layer) {
    return std::find(names.begin(), names.end(), layer.name) == names.end();
  });
  if (layers.empty() && !model.traits.layers.empty()) {
    config.answer().Refuse(
        listed.Stated(), ", which has none of the layer types of ", model.type);
  }
  return layers;
}

// Refuses `layer_type`, for the reason `why`, and lists the choices.
void RefuseLayerType(Answer& answer, absl::string_view why) {
  const auto& choices = answer.response().layer_types();
  answer.Refuse(why, choices.empty()
                         ? "; do not give layer_type"
                         : absl::StrCat("; set layer_type to one of ",
                                        absl::StrJoin(choices, ", ")));
}

// Adds a note about the layer types that the request did not choose.
void NoteOtherLayers(const Part& part, const std::vector<Layer>& layers,
                     bool chosen) {
  for (const Layer& other : layers) {
    if (other.table == Table::kNone) {
      part.answer().Note("The ", other.name,
                         " layers have no position encoding.");
    } else if (other.table == Table::kLearned) {
      part.answer().Note("This is the ", part.layer.name, "'s table. The ",
                         other.name, "'s is learned.");
    } else if (!chosen && !other.sizes.heads.key.empty()) {
      part.answer().Note("This answer is for the ", part.layer.name,
                         ". Set layer_type (--layer-type) for the ", other.name,
                         "'s.");
    }
  }
}

void ResolveLayer(const Model& model, const Key& config,
                  const std::vector<Layer>& layers, absl::string_view name) {
  Answer& answer = config.answer();
  Layer layer;
  if (!name.empty()) {
    const auto found =
        std::find_if(layers.begin(), layers.end(),
                     [&](const Layer& each) { return each.name == name; });
    if (found == layers.end()) {
      return RefuseLayerType(
          answer, absl::StrCat("this ", model.type, " model has no layer type ",
                               Quote(name.substr(0, 80))));
    }
    layer = *found;
  } else if (model.traits.must_choose && layers.size() != 1) {
    return RefuseLayerType(
        answer,
        absl::StrCat(model.type, " has an encoding for each layer type"));
  } else if (!layers.empty()) {
    layer = layers.front();
  }

  const Part part = {model, layer, config};
  if (layer.table == Table::kLearned) {
    return part.FailAsLearned(
        absl::StrCat("the ", layer.name, " of ", model.type));
  }
  if (layer.table == Table::kNone) {
    return RefuseLayerType(
        answer, absl::StrCat("the ", layer.name, " layers of ", model.type,
                             " have no position encoding"));
  }
  std::visit([&](const auto& encoding) { Resolve(part, encoding); },
             model.encoding);
  part.Describe();
  NoteOtherLayers(part, layers, !name.empty());
  part.RefuseUnreadPositionKeys();

  const Key overrides = config["per_layer_config"];
  const std::vector<std::string> unread = config.UnreadNames();
  if (std::count(unread.begin(), unread.end(), "per_layer_config") > 0 &&
      !overrides.Names().empty()) {
    answer.Refuse(overrides.Stated(), ", which may give layers of ", model.type,
                  " encodings of their own; ", kByHand);
  }
}

void ListChoices(const std::vector<Layer>& layers, Answer& answer) {
  for (const Layer& layer : layers) {
    if (layer.table == Table::kNone) continue;
    answer.response().add_layer_types(std::string{layer.name});
  }
}

// A setting of the text model at the top level is either a copy or a mistake:
// the model reads only the nested one.
void CheckOuterKeys(const Composite& composite, const Model& text_model,
                    const Key& config, const nlohmann::json& json) {
  const Key text = config[composite.text_key];
  for (const std::string& name : config.Names()) {
    const bool concerns_text =
        IsPositionKey(name) ||
        (!text.present() && (name == "hidden_size" || name == "head_dim"));
    if (!concerns_text || config[name].Equals(text[name]) ||
        config[name].Equals(0)) {
      continue;
    }
    if (composite.flat) {
      // The copy may be in another spelling.
      Answer outer;
      ResolveLayer(text_model, Key(json, outer), {}, "");
      if (outer.status().ok() &&
          outer.response().spec().SerializeAsString() ==
              config.answer().response().spec().SerializeAsString()) {
        return;
      }
    }
    return config.answer().Refuse(
        config[name].Stated(), " but ", text[name].Stated(),
        ", and the model reads only the second; move the key into ",
        composite.text_key, ", or remove it");
  }
}

void ResolveComposite(const Composite& composite, const Key& config,
                      const nlohmann::json& json,
                      absl::string_view layer_type) {
  Answer& answer = config.answer();
  const auto row_of = [&](const Key& nested, absl::string_view type) {
    if (!composite.open) return FindModel(type);
    if (!nested.present()) {
      answer.Refuse(nested.Stated(), ", but it is required");
    }
    return LookUp(nested["model_type"], type);
  };
  const bool flat = composite.flat && !config[composite.text_key].present();
  const Key text = flat ? config : config[composite.text_key];
  const Model* text_model = row_of(text, composite.text_type);
  if (text_model == nullptr) return;
  const std::vector<Layer> layers = LayersOf(*text_model, text);
  ListChoices(layers, answer);
  const Model* usual_tower = FindModel(composite.vision_type);
  if (composite.open ||
      (usual_tower != nullptr &&
       std::holds_alternative<Rotary>(usual_tower->encoding))) {
    answer.response().add_layer_types(std::string{kVision});
  }
  if (layer_type == kVision && !composite.vision_type.empty()) {
    const Key vision = config["vision_config"];
    const Model* tower = row_of(vision, composite.vision_type);
    if (tower != nullptr) ResolveLayer(*tower, vision, {}, "");
    return;
  }
  ResolveLayer(*text_model, text, layers, layer_type);
  if (!flat) CheckOuterKeys(composite, *text_model, config, json);
}

}  // namespace
}  // namespace models

absl::StatusOr<v1::ResolveModelResponse> ResolveModel(
    const v1::ResolveModelRequest& request) {
  POSENC_ASSIGN_OR_RETURN(const nlohmann::json json,
                          ParseJson(request.config_json()));

  models::Answer answer;
  const models::Key config(json, answer);
  const models::Model* model = models::LookUp(config["model_type"], {});
  if (model == nullptr) return answer.status();
  answer.response().set_model_type(std::string{model->type});

  if (const auto* parts = std::get_if<models::Composite>(&model->encoding)) {
    models::ResolveComposite(*parts, config, json, request.layer_type());
  } else {
    const std::vector<models::Layer> layers = models::LayersOf(*model, config);
    models::ListChoices(layers, answer);
    models::ResolveLayer(*model, config, layers, request.layer_type());
  }
  if (config["auto_map"].present()) {
    answer.Note(
        "The config names code of its own in auto_map. This answer is "
        "for transformers' ",
        model->type, ".");
  }
  POSENC_RETURN_IF_ERROR(answer.status());
  return std::move(answer.response());
}

}  // namespace posenc
