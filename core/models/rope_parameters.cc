#include "core/models/rope_parameters.h"

#include <cmath>
#include <string>
#include <vector>

#include "core/base/text.h"
#include "core/models/scaling.h"

namespace posenc::models {
namespace {

constexpr Range kBases = {1e-9, 1e100};
constexpr absl::string_view kShare = "the share of a head that it rotates";

// Refuses what is left of `block`, except for keys known to change nothing.
void RefuseUnreadKeys(const Key& block, absl::string_view type) {
  block["llama_4_scaling_beta"].Skip();
  for (const std::string& name : block.UnreadNames()) {
    const Key key = block[name];
    if (name == "original_max_position_embeddings" ||
        name == "max_position_embeddings" || name == "finetuned") {
      key.answer().Note(key.path(), " has no effect on ", type, " scaling.");
    } else {
      return key.answer().Refuse(
          key.Stated(), ", which is no known setting of ", Quote(type),
          " scaling for this model and may change the encoding; remove it, or ",
          kByHand);
    }
  }
}

class ParameterReader {
 public:
  ParameterReader(Model& model, const Json& encoding)
      : model_(model),
        config_(model.config()),
        encoding_(encoding),
        rope_(encoding["rope"]),
        name_(TextField(rope_, "block")) {}

  // The blocks that apply: the new spelling, the old one, or both.
  std::vector<Key> FindBlocks() const {
    const Key scaling = config_["rope_scaling"];
    Key parameters = config_["rope_parameters"];
    parameters.Skip();
    if (scaling.Names().empty()) scaling.Skip();
    const bool scaled = !scaling.Names().empty() && !rope_.contains("unscaled");
    if (!name_.empty()) {
      parameters = OwnBlock(parameters);
    }
    if (!scaled) return {parameters.OrAssume(Field(rope_, "parameters"))};
    scaling.Skip();
    if (rope_.contains("drops_type") && scaling["type"].present() &&
        !scaling["rope_type"].present()) {
      model_.answer().Refuse(scaling["type"].Stated(),
                             ", which transformers drops for ", model_.type(),
                             "; rename it to rope_type, or remove the scaling");
    }
    if (parameters.Names().empty()) return {scaling};
    return {scaling, parameters};
  }

  // Completes `spec` from one block, which may be empty.
  v1::RotarySpec Read(const Key& block, v1::RotarySpec spec) const {
    const std::string type = ReadScalingType(model_, encoding_, block);
    spec.set_base(ReadBase(block));
    const double partial = ReadShare(block, type, spec);
    ReadScaling(model_, encoding_, block, type, partial, spec);
    if (encoding_.contains("sections")) ReadSections(block);
    for (const Json& name : Field(rope_, "unused")) {
      block[name.get<std::string>()].Skip();
    }
    RefuseUnreadKeys(block, type);
    return spec;
  }

 private:
  // In a model with a block for each layer type, this encoding's.
  Key OwnBlock(const Key& parameters) const {
    for (const Json& other : model_.entry()["encodings"]) {
      const Json& rope = Field(other, "rope");
      parameters[TextField(rope, "block")].Skip();
      config_[TextField(rope, "base_key")].Skip();
      if (!rope.contains("unscaled")) config_["rope_scaling"].Skip();
    }
    for (const std::string& name : parameters.UnreadNames()) {
      if (parameters[name].is_object() || Lists(Field(rope_, "unused"), name)) {
        continue;
      }
      model_.answer().Refuse(parameters[name].Stated(), ", but ", model_.type(),
                             " needs one object for each layer type there");
    }
    return parameters[name_];
  }

  double ReadBase(const Key& block) const {
    const std::string name = TextField(rope_, "base_key");
    const Key key = OneOf({block["rope_theta"], config_[name]});
    if (!name_.empty() && !key.present() && config_[name].is_null()) {
      model_.answer().Refuse(config_[name].Stated(),
                             ", which versions of transformers read in "
                             "different ways; write the base");
    }
    // A wrapper may give its part another default.
    Json fallback = Field(Field(model_.entry(), "defaults"), "rope_theta");
    if (fallback.is_null() || !name_.empty()) fallback = Field(rope_, "base");
    const double base = fallback.is_null()
                            ? key.Real(kBases)
                            : key.Real(kBases, fallback.get<double>());
    // OLMo 3's sliding layers, which transformers gives the default regardless.
    if (name.empty() && !key.present()) {
      config_["rope_theta"].MustAgree(
          base, absl::StrCat("the base of its ", name_, " layers"));
    }
    return model_.Real(absl::StrCat("layer_base or ", FormatReal(base)), kBases,
                       "a layer's base");
  }

  // Sets rotary_dim, and returns `partial_rotary_factor`.
  double ReadShare(const Key& block, absl::string_view type,
                   v1::RotarySpec& spec) const {
    const Key share = OneOf({block["partial_rotary_factor"],
                             config_[TextField(rope_, "partial_key")]});
    const bool honoured = rope_.contains("partial") && !spec.has_rotary_dim();
    double partial =
        rope_.contains("partial")
            ? model_.Real(rope_["partial"], {0, 4}, "the rotated share")
            : 1;
    if (honoured || type == "proportional") {
      partial = share.Real({0, 1}, partial);
    } else if (Lists(Field(rope_, "unused"), "partial_rotary_factor")) {
      share.Skip();
    } else {
      share.MustAgree(partial, kShare);
    }
    for (const char* name :
         {"partial_rotary_factor", "rotary_pct", "rope_pct", "rope_percent"}) {
      if (name_.empty() || honoured) config_[name].MustAgree(partial, kShare);
    }
    if (spec.has_rotary_dim()) return partial;
    if (!honoured || type == "proportional") {
      spec.set_rotary_dim(spec.head_dim());
      return partial;
    }
    spec.set_rotary_dim(std::floor(spec.head_dim() * partial));
    if (spec.rotary_dim() < 2 || spec.rotary_dim() % 2 != 0) {
      model_.answer().Refuse("the rotary width is ", spec.rotary_dim(), " (",
                             share.path(), " ", FormatReal(partial),
                             " of a head of ", spec.head_dim(),
                             "), but it must be even and positive");
    }
    return partial;
  }

  void ReadSections(const Key& block) const {
    const Json& split = encoding_["rotary"]["axes"]["split"];
    for (const char* name : {"mrope_interleaved", "interleaved"}) {
      block[name].MustAgree(split == "'interleaved'",
                            "its value for this model");
    }
    const Key key = block["mrope_section"].OrAssume(encoding_["sections"]);
    std::vector<int64_t> sections = key.Integers({0, kMaxWidth});
    if (sections.size() != 3) {
      model_.answer().Refuse(key.Stated(), ", but it needs 3 entries");
    }
    model_.Define("sections", sections);
    model_.Define("sections_stated", key.Stated());
    model_.answer().Note(
        "A position is (t, y, x). A text token has the same number on all "
        "three.");
  }

  Model& model_;
  const Key& config_;
  const Json& encoding_;
  const Json& rope_;
  std::string name_;  // Of its block, if the model has several.
};

}  // namespace

void ReadRopeParameters(Model& model, const Json& encoding,
                        v1::RotarySpec& spec) {
  const ParameterReader reader(model, encoding);
  const std::vector<Key> blocks = reader.FindBlocks();
  const v1::RotarySpec result = reader.Read(blocks[0], spec);
  if (blocks.size() > 1 && reader.Read(blocks[1], spec).SerializeAsString() !=
                               result.SerializeAsString()) {
    model.answer().Refuse(
        blocks[0].Stated(), " but ", blocks[1].Stated(),
        "; they conflict, so merge them into rope_parameters");
  }
  spec = result;
}

}  // namespace posenc::models
