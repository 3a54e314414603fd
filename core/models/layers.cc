#include "core/models/layers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/models/encoding.h"

namespace posenc::models {
namespace {

// Encodings with these names belong to a stack of layers, and not to a layer
// type. The first that a model has is its default.
constexpr absl::string_view kStacks[] = {"", "encoder", "decoder", "indexer"};

// More kinds of layer than any model has.
constexpr size_t kMaxGroups = 16;

// Layers that have the same encoding.
struct Group {
  std::string type;
  bool rotates = true;
  Json base;  // Set if these layers have a base of their own.
  std::vector<int> layers;
};

// The layers of a RoPE model. Empty if the config does not tell.
std::vector<Group> FindGroups(Model model) {
  const Json& rules = Field(model.entry(), "layers");
  if (!rules.contains("rotates")) return {};
  const Json types = model.Value(rules.value("types", "layer_types"));
  if (!types.is_null() && (!types.is_array() || types.empty())) {
    model.answer().Refuse(model.Stated("layer_types"),
                          ", but it must list the type of each layer");
    return {};
  }
  model.Define("layer_types", types);
  const Json count = types.is_array() ? Json(types.size()) : rules["count"];
  if (types.is_null() && rules.contains("types")) return {};

  std::vector<Group> groups;
  const int64_t layers =
      model.Integer(count, {1, kMaxLayers}, "the number of layers");
  for (int i = 0; i < layers && groups.size() <= kMaxGroups; ++i) {
    model.Define("layer", i);
    const Json rotates = model.Value(rules["rotates"]);
    if (rotates.is_null() || (types.is_array() && !types[i].is_string())) {
      model.answer().Refuse("the config does not tell for layer ", i);
      return {};
    }
    Group own = {types.is_array()
                     ? Printable(types[i].get<std::string>().substr(0, 80))
                     : "",
                 IsTruthy(rotates), model.Value(Field(rules, "base"))};
    if (!own.rotates && !own.type.empty() && !IsLayerType(own.type)) {
      model.answer().Refuse("layer_types has ", Quote(own.type),
                            ", which is no known layer type");
    }
    auto group = absl::c_find_if(groups, [&](const Group& each) {
      return std::tie(each.type, each.rotates, each.base) ==
             std::tie(own.type, own.rotates, own.base);
    });
    if (group == groups.end()) group = groups.insert(group, std::move(own));
    group->layers.push_back(i);
  }
  if (!model.answer().status().ok() || groups.size() > kMaxGroups) return {};
  return groups;
}

class LayerResolver {
 public:
  LayerResolver(const Model& model, const Choice& choice)
      : model_(model),
        choice_(choice),
        answer_(model.answer()),
        encodings_(Field(model.entry(), "encodings")) {
    Answer scratch;
    groups_ = FindGroups(model.ReportingTo(scratch));
    knows_layers_ = !groups_.empty();
    if (!scratch.status().ok()) {
      answer_.Note("What each layer does is not known: ",
                   scratch.status().message(), ".");
    }
    for (const auto& encoding : encodings_.items()) {
      if (absl::c_linear_search(kStacks, encoding.key())) continue;
      if (!knows_layers_) groups_.push_back({encoding.key()});
    }
    absl::c_stable_sort(groups_, [](const Group& one, const Group& other) {
      return one.type < other.type;
    });
  }

  void Resolve() {
    ListChoices();
    const std::string& name = choice_.layer_type;
    if (!name.empty() && absl::c_linear_search(kStacks, name) &&
        encodings_.contains(name)) {
      ResolveEncoding(model_, encodings_[name]);
    } else if (choice_.layer.has_value() &&
               Field(model_.entry(), "layers").is_object()) {
      ResolveOneLayer(*choice_.layer);
    } else if (!name.empty()) {
      ResolveType(name);
    } else if (groups_.empty()) {
      ResolveDefaultStack();
    } else {
      ResolveGroups(groups_);
    }
    if (knows_layers_ && name != "indexer") DescribeLayers();
    for (const auto& [condition, note] :
         Field(model_.entry(), "notes_if").items()) {
      if (model_.Holds(condition)) answer_.Note(note.get<std::string>());
    }
    model_.RefuseUnreadKeys();
  }

 private:
  void ListChoices() {
    std::vector<std::string> names;
    for (const Group& group : groups_) {
      if (group.rotates) names.push_back(group.type);
    }
    for (const absl::string_view stack : kStacks) {
      if (!Field(encodings_, stack).is_null()) names.emplace_back(stack);
    }
    names.erase(std::unique(names.begin(), names.end()), names.end());
    std::erase(names, "");
    auto& listed = *answer_.response().mutable_layer_types();
    names.insert(names.end(), listed.begin(), listed.end());
    listed = {names.begin(), names.end()};
  }

  void RefuseChoice(absl::string_view why) const {
    const auto& choices = answer_.response().layer_types();
    answer_.Refuse(why, choices.empty()
                            ? "; do not give layer_type"
                            : absl::StrCat("; set layer_type to one of ",
                                           absl::StrJoin(choices, ", ")));
  }

  // For a model with several encodings, none of which is the obvious one.
  void AskToChoose(const Json& encoding) const {
    const std::string why = absl::StrCat(
        "this ", model_.type(), " model has an encoding for each layer type");
    if (!choice_.describe) return RefuseChoice(why);
    answer_.response().set_kind(KindOf(encoding));
    answer_.response().set_summary("T" + why.substr(1) + ".");
  }

  void ResolveDefaultStack() const {
    const absl::string_view* const first = absl::c_find_if(
        kStacks, [&](auto name) { return !Field(encodings_, name).is_null(); });
    const Json& encoding = Field(encodings_, *first);
    if (model_.entry().contains("must_choose")) return AskToChoose(encoding);
    ResolveEncoding(model_, encoding);
    if (*first != "encoder" || !encodings_.contains("decoder")) return;
    if (KindOf(encodings_["decoder"]) != KindOf(encoding)) {
      answer_.Note("This answer is for the encoder. The decoder's is ",
                   TextField(encodings_["decoder"], "kind"), ".");
    } else {
      answer_.Note(
          "This answer is for the encoder. Set layer_type (--layer-type) for "
          "the decoder's.");
    }
  }

  // The encoding that the group has, or would have if it rotated.
  const Json& EncodingOf(const Group& group) const {
    const Json& own = Field(encodings_, group.type);
    return own.is_null() ? Field(encodings_, "") : own;
  }

  void ResolveGroup(Model model, const Group& group) const {
    if (EncodingOf(group).is_null()) {
      return model.answer().Refuse("layer_types has ", Quote(group.type),
                                   ", which is no layer type of ",
                                   model.type());
    }
    model.Define("layer_type", group.type);
    model.Define("layer_base", group.base);
    ResolveEncoding(model, EncodingOf(group));
  }

  absl::StatusOr<v1::EncodingSpec> SpecOf(const Group& group) const {
    Answer scratch;
    ResolveGroup(model_.ReportingTo(scratch), group);
    if (!scratch.status().ok()) return scratch.status();
    return scratch.response().spec();
  }

  void SayUnrotated(absl::string_view layers) const {
    answer_.response().set_kind(v1::ENCODING_KIND_NONE);
    answer_.response().set_summary(
        absl::StrCat(layers, " no position encoding."));
    for (const std::string& name : model_.config().Names()) {
      if (IsPositionKey(name)) model_.config()[name].Skip();
    }
  }

  void ResolveGroups(const std::vector<Group>& chosen) const {
    const Group* first = nullptr;
    for (const Group& group : chosen) {
      if (!group.rotates) continue;
      if (first == nullptr) first = &group;
      if (&EncodingOf(group) == &EncodingOf(*first) &&
          group.base == first->base) {
        continue;
      }
      const auto spec = SpecOf(group);
      const auto first_spec = SpecOf(*first);
      if (choice_.describe) answer_.Fail(spec.status());
      if (choice_.describe) answer_.Fail(first_spec.status());
      if (spec.ok() && first_spec.ok() &&
          spec->SerializeAsString() == first_spec->SerializeAsString()) {
        continue;
      }
      // For the scales, and the keys that it reads.
      ResolveGroup(model_, *first);
      answer_.response().clear_spec();
      if (group.type != first->type || choice_.describe) {
        return AskToChoose(EncodingOf(group));
      }
      return answer_.Refuse(
          "the layers of this ", model_.type(),
          " model have different bases; choose one with layer");
    }
    if (first == nullptr) {
      return SayUnrotated("This " + model_.type() + " model has");
    }
    ResolveGroup(model_, *first);
    NoteUnrotated(chosen);
  }

  void NoteUnrotated(const std::vector<Group>& chosen) const {
    for (const Group& group : chosen) {
      if (group.rotates) continue;
      if (absl::c_any_of(chosen, [&](const Group& other) {
            return other.rotates && other.type == group.type;
          })) {
        answer_.Note("Some layers are not rotated, such as layer ",
                     group.layers.front(),
                     ". Set layer (--layer) for one of those.");
      } else {
        answer_.Note("The ", group.type, " layers have no position encoding.");
      }
    }
  }

  void ResolveType(const std::string& type) const {
    std::vector<Group> chosen = groups_;
    std::erase_if(chosen,
                  [&](const Group& group) { return group.type != type; });
    if (chosen.empty()) {
      return RefuseChoice(absl::StrCat("this ", model_.type(),
                                       " model has no layer type ",
                                       Quote(type.substr(0, 80))));
    }
    if (absl::c_any_of(chosen,
                       [](const Group& group) { return group.rotates; })) {
      return ResolveGroups(chosen);
    }
    if (choice_.describe) return SayUnrotated("The " + type + " layers have");
    RefuseChoice(absl::StrCat("the ", type, " layers of ", model_.type(),
                              " have no position encoding"));
  }

  void ResolveOneLayer(int layer) const {
    if (!knows_layers_) {
      return answer_.Refuse(
          "layer is ", layer, ", but this ", model_.type(),
          " config does not tell what each layer does; leave it out");
    }
    size_t count = 0;
    for (const Group& group : groups_) count += group.layers.size();
    const auto own = absl::c_find_if(groups_, [&](const Group& group) {
      return absl::c_linear_search(group.layers, layer);
    });
    if (own == groups_.end()) {
      return answer_.Refuse("layer is ", layer, ", but the model has ", count,
                            " layers; use 0 to ", count - 1);
    }
    if (!choice_.layer_type.empty() && choice_.layer_type != own->type) {
      return answer_.Refuse("layer ", layer, " does not have the layer_type ",
                            Quote(choice_.layer_type.substr(0, 80)),
                            "; give only one of the two");
    }
    if (own->rotates) return ResolveGroup(model_, *own);

    SayUnrotated(absl::StrCat("Layer ", layer, " has"));
    const auto other = absl::c_find_if(
        groups_, [](const Group& each) { return each.rotates; });
    if (other == groups_.end()) return;
    const absl::StatusOr<v1::EncodingSpec> turning = SpecOf(*other);
    answer_.Fail(turning.status());
    if (!turning.ok()) return;
    v1::RotarySpec& still =
        *answer_.response().mutable_spec()->mutable_rotary();
    still.set_head_dim(turning->rotary().head_dim());
    still.set_pairing(turning->rotary().pairing());
    still.mutable_proportional()->set_turning_pairs(0);
  }

  void DescribeLayers() const {
    std::vector<v1::LayerGroup> described;
    for (const Group& group : groups_) {
      v1::LayerGroup& each = described.emplace_back();
      each.mutable_layers()->Add(group.layers.begin(), group.layers.end());
      each.set_layer_type(group.type);
      if (!group.rotates) continue;
      const absl::StatusOr<v1::EncodingSpec> spec = SpecOf(group);
      // Long lists of factors must not make the answer too large for a message.
      if (!spec.ok() || spec->ByteSizeLong() > 64 * kKiB) return;
      *each.mutable_spec() = *spec;
    }
    absl::c_sort(described, [](const auto& one, const auto& other) {
      return one.layers(0) < other.layers(0);
    });
    answer_.response().mutable_layers()->Add(described.begin(),
                                             described.end());
  }

  const Model& model_;
  const Choice& choice_;
  Answer& answer_;
  const Json& encodings_;
  std::vector<Group> groups_;  // By type.
  bool knows_layers_;          // Otherwise the groups list no layers.
};

}  // namespace

void ResolveLayers(const Model& model, const Choice& choice) {
  LayerResolver(model, choice).Resolve();
}

}  // namespace posenc::models
