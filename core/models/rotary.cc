// The resolver of rotary models.

#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/text.h"
#include "core/models/families.h"
#include "core/models/scaling.h"

namespace posenc::models {
namespace {

constexpr Range kBases = {1e-9, 1e100};

// Whether `rope_parameters` holds one block for each layer type.
bool IsLayered(const Part& part) { return part.model.traits.must_choose; }

// Gemma 4 widens the heads of its global layers, in one of two spellings.
int64_t PerLayerHeadDim(const Part& part, int64_t usual) {
  const bool global = part.layer.name == "full_attention";
  const Key global_dim = part.config["global_head_dim"];
  const Key layers = part.config["per_layer_config"];
  if (!layers.present() && !layers.is_null()) {
    return global ? global_dim.Integer(kWidths, 512) : usual;
  }

  layers.Skip();
  const std::vector<std::string> types = part.config["layer_types"].Texts();
  std::map<size_t, Key> widened;
  for (const std::string& name : layers.Names()) {
    const Key layer = layers[name];
    size_t index = 0;
    if (!absl::SimpleAtoi(name, &index) || index >= types.size()) {
      part.answer().Refuse(layer.path(), " is not the number of one of the ",
                           types.size(), " layers in layer_types");
    }
    for (const std::string& setting : layer.Names()) {
      if (setting == "head_dim") {
        widened.emplace(index, layer[setting]);
      } else if (setting != "num_key_value_heads") {
        part.answer().Refuse(layer[setting].Stated(),
                             ", which may change that layer's encoding; ",
                             kByHand);
      }
    }
  }
  std::optional<Key> first;
  for (size_t i = 0; i < types.size() && part.answer().status().ok(); ++i) {
    if (types[i] != part.layer.name) continue;
    const Key key = widened.contains(i)
                        ? widened.at(i)
                        : part.config["head_dim"].OrAssume(absl::StrCat(usual));
    first = first.has_value() ? OneOf({*first, key}) : key;
  }
  const int64_t head_dim = first.has_value() ? first->Integer(kWidths) : usual;
  if (global) global_dim.MustAgree(head_dim, "the width of a global head");
  return head_dim;
}

int64_t ReadHeadDim(const Part& part, const Rotary& rotary) {
  const Key key = part.config["head_dim"];
  if (rotary.head == HeadDim::kLatent) {
    const int64_t dim = part.config["qk_rope_head_dim"].Integer(kWidths, 64);
    key.MustAgree(dim, "qk_rope_head_dim");
    return dim;
  }
  if (rotary.head == HeadDim::kPerLayer) {
    return PerLayerHeadDim(part, key.Integer(kWidths, rotary.head_dim));
  }
  const bool divides =
      rotary.head == HeadDim::kQuotient ||
      (rotary.head == HeadDim::kKeyNullDivides && key.is_null()) ||
      (rotary.head_dim == 0 && !key.present());
  if (!divides) return key.Integer(kWidths, rotary.head_dim);

  const int64_t width = part.Width();
  const int64_t heads = part.Heads();
  const int64_t dim = width / heads;
  key.MustAgree(dim, "the width of a head");
  if (dim >= 2 && dim <= kMaxWidth) return dim;
  part.answer().Refuse(part.model.sizes.width.key, " ", width, " over ",
                       part.model.sizes.heads.key, " ", heads,
                       " gives heads of ", dim,
                       " channels, but they must have from 2 to ", kMaxWidth);
  return 2;
}

// Sets rotary_dim. `origin` says where it comes from.
void SetRotaryDim(const Part& part, int64_t dim, absl::string_view origin,
                  v1::RotarySpec& spec) {
  if (dim < 2 || dim % 2 != 0 || dim > spec.head_dim()) {
    part.answer().Refuse(
        "the rotary width is ", dim, " (", origin,
        "), but it must be even, and from 2 to the head_dim of ",
        spec.head_dim());
  }
  spec.set_rotary_dim(dim);
}

double ReadBase(const Part& part, const Rotary& rotary, const Key& block) {
  const bool layered = IsLayered(part);
  const absl::string_view name =
      layered ? part.layer.base_key : rotary.base_key;
  const double fallback = layered ? part.layer.base : rotary.base;
  const Key key = OneOf({block["rope_theta"], part.config[name]});
  const double base =
      fallback > 0 ? key.Real(kBases, fallback) : key.Real(kBases);
  // OLMo 3's sliding layers, which transformers gives the default regardless.
  if (name.empty() && !key.present()) {
    part.config["rope_theta"].MustAgree(
        base, absl::StrCat("the base of its ", part.layer.name, " layers"));
  }
  return base;
}

void ReadAxes(const Part& part, const Rotary& rotary, const Key& block,
              v1::RotarySpec& spec) {
  v1::RotaryAxes& axes = *spec.mutable_axes();
  axes.set_split(rotary.split);
  const int pairs = spec.rotary_dim() / 2;
  if (rotary.sections.empty()) {
    if (pairs % 2 != 0) {
      part.answer().Refuse("the rotary width is ", spec.rotary_dim(),
                           ", but two axes need a multiple of 4");
    }
    axes.add_pairs(pairs / 2);
    axes.add_pairs(pairs / 2);
    return part.answer().Note("A position is a patch's (y, x).");
  }

  const bool interleaved = rotary.split == v1::AXIS_SPLIT_INTERLEAVED;
  block["mrope_interleaved"].MustAgree(interleaved, "its value for this model");
  const Key key = block["mrope_section"].OrAssume(rotary.sections);
  const std::vector<int64_t> sections = key.Integers(kWidths);
  if (sections.size() != 3) {
    part.answer().Refuse(key.Stated(), ", but it needs 3 entries: t, y and x");
  } else if (!interleaved &&
             std::reduce(sections.begin(), sections.end()) != pairs) {
    part.answer().Refuse(key.Stated(), ", but it must add up to the ", pairs,
                         " pairs of a head");
  }
  for (const int64_t section : sections) axes.add_pairs(section);
  part.answer().Note(
      "A position is (t, y, x). A text token has the same number on all "
      "three.");
}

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

// Completes `spec` from one block of parameters, which may be empty.
v1::RotarySpec ReadBlock(const Part& part, const Rotary& rotary,
                         const Key& block, v1::RotarySpec spec) {
  const std::string type = ReadScalingType(part, rotary, block);
  spec.set_base(ReadBase(part, rotary, block));

  const Key share =
      OneOf({block["partial_rotary_factor"], part.config[rotary.partial_key]});
  double partial = 1;
  if (type == "proportional") {
    partial = share.Real({0, 1}, 1);
  } else if (rotary.partial > 0) {
    partial = share.Real({0, 1}, rotary.partial);
  } else {
    share.MustAgree(1, "the share of a head that it rotates");
  }
  if (type == "proportional" || partial == 1) {
    SetRotaryDim(part, spec.head_dim(), "a whole head", spec);
  } else {
    SetRotaryDim(
        part, std::floor(spec.head_dim() * partial),
        absl::StrCat(share.path(), " ", FormatReal(partial), " of a head"),
        spec);
  }
  for (const char* name :
       {"partial_rotary_factor", "rotary_pct", "rope_pct", "rope_percent"}) {
    part.config[name].MustAgree(partial, "the share of a head that it rotates");
  }

  ReadScaling(part, rotary, block, type, partial, spec);
  if (rotary.split != v1::AXIS_SPLIT_UNSPECIFIED) {
    ReadAxes(part, rotary, block, spec);
  }
  RefuseUnreadKeys(block, type);
  return spec;
}

// The blocks that apply to the part: the new spelling, the old one, or both.
std::vector<Key> FindBlocks(const Part& part, const Rotary& rotary) {
  const Key scaling = part.config["rope_scaling"];
  Key parameters = part.config["rope_parameters"];
  bool scaled = !scaling.Names().empty();
  parameters.Skip();
  if (!scaled) {
    scaling.Skip();
    parameters = parameters.OrAssume(rotary.parameters);
  }

  if (IsLayered(part)) {
    for (const Layer& layer : part.model.traits.layers) {
      parameters[layer.name].Skip();
      part.config[layer.base_key].Skip();
      if (layer.scaled) scaling.Skip();
    }
    if (const auto names = parameters.UnreadNames(); !names.empty()) {
      part.answer().Refuse(parameters[names[0]].Stated(), ", but ",
                           part.model.type,
                           " needs one object for each layer type there");
    }
    parameters = parameters[part.layer.name];
    scaled = scaled && part.layer.scaled;
    if (scaled && scaling["type"].present() &&
        !scaling["rope_type"].present()) {
      part.answer().Refuse(scaling["type"].Stated(),
                           ", which transformers drops for ", part.model.type,
                           "; rename it to rope_type, or remove the scaling");
    }
  }
  if (!scaled) return {parameters};
  scaling.Skip();
  if (parameters.Names().empty()) return {scaling};
  return {scaling, parameters};
}

v1::RotarySpec ReadSpec(const Part& part, const Rotary& rotary) {
  v1::RotarySpec spec;
  spec.set_head_dim(ReadHeadDim(part, rotary));
  spec.set_pairing(rotary.pairing);
  if (!rotary.interleave_key.empty()) {
    // transformers takes a null for false, although the default is true.
    const Key key = part.config[rotary.interleave_key];
    if (key.is_null()) {
      part.answer().Refuse(key.Stated(), ", which readers take either way; ",
                           "write true or false");
    }
    if (key.Flag(true)) {
      part.answer().Note(
          "transformers writes the rotated pairs as all first channels, then "
          "all second ones. Dot products are the same.");
    } else {
      spec.set_pairing(v1::PAIRING_HALF);
    }
  }

  if (!rotary.rotary_dim.key.empty()) {
    spec.set_base(rotary.base);
    SetRotaryDim(part, part.Read(rotary.rotary_dim, kWidths),
                 rotary.rotary_dim.key, spec);
    return spec;
  }
  const std::vector<Key> blocks = FindBlocks(part, rotary);
  v1::RotarySpec result = ReadBlock(part, rotary, blocks[0], spec);
  if (blocks.size() > 1 &&
      ReadBlock(part, rotary, blocks[1], spec).SerializeAsString() !=
          result.SerializeAsString()) {
    part.answer().Refuse(blocks[0].Stated(), " but ", blocks[1].Stated(),
                         "; they conflict, so merge them into rope_parameters");
  }
  return result;
}

// Other models' spellings must not contradict what this one does.
void CheckForeignKeys(const Part& part, const v1::RotarySpec& spec) {
  const Key& config = part.config;
  if (!IsLayered(part)) {
    config["rope_theta"].MustAgree(spec.base(), "its base");
    config["rotary_emb_base"].MustAgree(spec.base(), "its base");
  }
  config["rotary"].MustAgree(1, "its value for this model");
  config["rotary_dim"].MustAgree(spec.rotary_dim(), "its rotary width");
  for (const char* name : {"rope_interleave", "rope_interleaved"}) {
    config[name].MustAgree(spec.pairing() == v1::PAIRING_INTERLEAVED,
                           "its value for this model");
  }
}

// DeepSeek's heads have channels that are never rotated, and its softmax scale
// carries the part of YaRN's amplitude that they miss.
void DescribeLatentHead(const Part& part, const v1::RotarySpec& spec) {
  const int64_t start =
      part.config["qk_nope_head_dim"].Integer({0, kMaxWidth}, 128);
  const int64_t whole = start + spec.head_dim();
  part.answer().Note(
      "The spec is for the rotated slice of a head. For whole "
      "heads, set head_dim to ",
      whole, " and rotary_start to ", start, ".");
  part.SetSoftmaxScale(whole);
  if (spec.yarn().factor() > 1) {
    const double mscale =
        1 + spec.yarn().mscale_all_dim() * std::log(spec.yarn().factor()) / 10;
    v1::ResolveModelResponse& response = part.answer().response();
    response.set_softmax_scale(response.softmax_scale() * mscale * mscale);
  }
}

void ResolveAsAlibi(const Part& part) {
  for (const std::string& name : part.config.Names()) {
    if (IsPositionKey(name)) part.config[name].Skip();
  }
  Resolve(part, Alibi{});
  part.answer().Note(
      "The model rounds its bias to bfloat16 and multiplies it by the softmax "
      "scale. For that rounding, add --compatibility falcon-bfloat16 and ask "
      "for the keys' indices as the positions.");
}

}  // namespace

void Resolve(const Part& part, const Rotary& rotary) {
  if (!rotary.alibi_key.empty() && part.config[rotary.alibi_key].Flag(false)) {
    return ResolveAsAlibi(part);
  }
  const v1::RotarySpec spec = ReadSpec(part, rotary);
  CheckForeignKeys(part, spec);
  if (rotary.head == HeadDim::kLatent) {
    DescribeLatentHead(part, spec);
  } else {
    part.SetSoftmaxScale(spec.head_dim());
  }
  *part.answer().response().mutable_spec()->mutable_rotary() = spec;
}

}  // namespace posenc::models
