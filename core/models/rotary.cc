#include "core/models/rotary.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/models/rope_parameters.h"
#include "core/models/spec_template.h"

namespace posenc::models {
namespace {

// Gemma 4 saves the widths of its heads layer by layer, in `per_layer_config`.
int64_t PerLayerHeadDim(const Model& model, const Key& layers) {
  const std::vector<std::string> types = model.config()["layer_types"].Texts();
  std::map<size_t, Key> widened;
  for (const std::string& name : layers.Names()) {
    const Key layer = layers[name];
    size_t index = 0;
    if (!absl::SimpleAtoi(name, &index) || index >= types.size()) {
      model.answer().Refuse(layer.path(), " is not the number of one of the ",
                            types.size(), " layers in layer_types");
    }
    for (const std::string& setting : layer.Names()) {
      if (setting == "head_dim") {
        widened.emplace(index, layer[setting]);
      } else if (setting != "num_key_value_heads" &&
                 setting != "num_attention_heads" &&
                 setting != "sliding_window") {
        model.answer().Refuse(layer[setting].Stated(),
                              ", which may change that layer's encoding; ",
                              kByHand);
      }
    }
  }
  const Key usual =
      model.config()["head_dim"].OrAssume(model.Value("head_dim"));
  const Json own_type = model.Value("layer_type");
  std::optional<Key> first;
  for (size_t i = 0; i < types.size() && model.answer().status().ok(); ++i) {
    if (own_type != types[i]) continue;
    const Key key = widened.contains(i) ? widened.at(i) : usual;
    first = first.has_value() ? OneOf({*first, key}) : key;
  }
  const int64_t head_dim = first.value_or(usual).Integer(kWidths);
  if (own_type == "full_attention") {
    model.config()["global_head_dim"].MustAgree(head_dim,
                                                "the width of a global head");
  }
  return head_dim;
}

int64_t ReadHeadDim(const Model& model, const Json& encoding) {
  const Key layers = model.config()["per_layer_config"];
  if (model.entry().contains("per_layer_heads") &&
      (layers.present() || layers.is_null())) {
    layers.Skip();
    return PerLayerHeadDim(model, layers);
  }
  const Json& formula = encoding["rotary"]["head_dim"];
  const int64_t width =
      model.Integer(formula, {2, kMaxWidth}, "the width of a head");
  if (!absl::StrContains(formula.dump(), "head_dim") ||
      (encoding.contains("unrotated") &&
       !Lists(Field(model.entry(), "known"), "head_dim"))) {
    model.config()["head_dim"].MustAgree(width, "the width of a head");
  }
  return width;
}

void CheckWidth(const Model& model, const Json& fields,
                const v1::RotarySpec& spec) {
  const int dim = spec.rotary_dim();
  if (dim >= 2 && dim % 2 == 0 && dim <= spec.head_dim()) return;
  model.answer().Refuse(
      "the rotary width is ", dim, " (",
      model.Stated(fields.value("rotary_dim", fields["head_dim"])),
      "), but it must be even, and from 2 to the head_dim of ",
      spec.head_dim());
}

// The template gives either each axis's number of pairs, or each pair's axis.
void ReadAxes(const Model& model, const Json& fields, v1::RotarySpec& spec) {
  v1::RotaryAxes& axes = *spec.mutable_axes();
  FillIn(model, fields, axes);
  for (const int axis : axes.pair_axes()) {
    while (axes.pairs_size() <= axis) axes.add_pairs(0);
    axes.set_pairs(axis, axes.pairs(axis) + 1);
  }
  if (std::is_sorted(axes.pair_axes().begin(), axes.pair_axes().end())) {
    axes.clear_pair_axes();
  }
  const int pairs = spec.rotary_dim() / 2;
  if (axes.split() == v1::AXIS_SPLIT_INTERLEAVED ||
      std::reduce(axes.pairs().begin(), axes.pairs().end(), int64_t{0}) ==
          pairs) {
    return;
  }
  const Json sections = model.Value("sections_stated");
  const std::string stated =
      sections.is_string() ? sections.get<std::string>() : model.Stated(fields);
  if (stated.empty()) {
    model.answer().Refuse("the rotary width is ", spec.rotary_dim(), ", but ",
                          axes.pairs_size(), " axes need a multiple of ",
                          2 * axes.pairs_size());
  } else {
    model.answer().Refuse(stated, ", but the axes must share the ", pairs,
                          " pairs of a head");
  }
}

// GGUF keeps Llama 3's scaling as a divisor for each frequency.
void DivideFrequencies(const Model& model, const Json& formula,
                       v1::RotarySpec& spec) {
  const Json divisors = model.Value(formula);
  if (divisors.is_null() || !model.answer().status().ok()) return;
  v1::EncodingSpec whole;
  *whole.mutable_rotary() = spec;
  const absl::StatusOr<v1::WaveDescription> waves = DescribeWaves(whole);
  if (!waves.ok() || !divisors.is_array() ||
      std::ssize(divisors) != waves->frequencies_size() ||
      !std::all_of(divisors.begin(), divisors.end(), [](const Json& x) {
        return Range{1e-9, 1e38}.Contains(x);
      })) {
    return model.answer().Refuse(model.Stated(formula), ", but it needs ",
                                 spec.rotary_dim() / 2, " positive numbers");
  }
  if (waves->amplitude() != 1) spec.set_amplitude(waves->amplitude());
  for (int i = 0; i < waves->frequencies_size(); ++i) {
    spec.mutable_frequencies()->add_values(waves->frequencies(i) /
                                           divisors[i].get<double>());
  }
}

// Other models' spellings must not contradict what this one does.
void CheckForeignKeys(const Model& model, const Json& encoding,
                      const v1::RotarySpec& spec) {
  const auto must_agree = [&](const char* name, double value,
                              const char* what) {
    // The base's own key was read already, and a scaling may have changed it.
    if (Lists(Field(model.entry(), "known"), name) ||
        Field(Field(encoding, "rope"), "base_key") == name) {
      return;
    }
    model.config()[name].MustAgree(value, what);
  };
  if (!Field(encoding, "rope").contains("block") &&
      model.Value("layer_base").is_null()) {
    must_agree("rope_theta", spec.base(), "its base");
    must_agree("rotary_emb_base", spec.base(), "its base");
  }
  must_agree("rotary", 1, "its value for this model");
  must_agree("rotary_dim", spec.rotary_dim(), "its rotary width");
  for (const char* name : {"rope_interleave", "rope_interleaved"}) {
    must_agree(name, spec.pairing() == v1::PAIRING_INTERLEAVED,
               "its value for this model");
  }
}

// Forks of a model, and other engines, read keys that transformers does not.
void NoteIgnoredSwitches(const Model& model, const v1::RotarySpec& spec) {
  const Key& config = model.config();
  const auto note_if = [&](bool contrary, const Key& key) {
    if (!contrary) return;
    model.answer().Note(key.Stated(), ", which transformers' ", model.type(),
                        " ignores. Code that reads it has another encoding.");
  };
  const bool half = spec.pairing() == v1::PAIRING_HALF;
  note_if(config["use_rope"].Equals(0), config["use_rope"]);
  note_if(config["nope"].Equals(1), config["nope"]);
  note_if(half && config["rope_is_neox_style"].Equals(0),
          config["rope_is_neox_style"]);
  const Key type = config["position_embedding_type"];
  note_if(type.Says("alibi") || type.Says("nope"), type);
  const Key chunks = config["dual_chunk_attention_config"];
  note_if(chunks.present(), chunks);
}

}  // namespace

v1::RotarySpec ResolveRotary(Model model, const Json& encoding) {
  Json fields = encoding["rotary"];
  v1::RotarySpec spec;
  spec.set_head_dim(ReadHeadDim(model, encoding));
  fields.erase("head_dim");
  fields.erase("axes");
  FillIn(model, fields, spec);
  if (encoding.contains("rope")) ReadRopeParameters(model, encoding, spec);
  if (!spec.has_rotary_dim()) spec.set_rotary_dim(spec.head_dim());
  CheckWidth(model, encoding["rotary"], spec);
  if (encoding.contains("rotates_last")) {
    spec.set_rotary_start(spec.head_dim() - spec.rotary_dim());
  }
  if (encoding["rotary"].contains("axes")) {
    model.Define("pairs", spec.rotary_dim() / 2);
    ReadAxes(model, encoding["rotary"]["axes"], spec);
  }
  DivideFrequencies(model, Field(encoding, "divisors"), spec);
  CheckForeignKeys(model, encoding, spec);
  NoteIgnoredSwitches(model, spec);

  if (spec.has_dynamic() || spec.has_longrope()) {
    model.answer().Note(
        "Every row depends on the length of the sequence. Set seq_len "
        "(--seq-len), and keep it for as long as rotated keys are cached.");
  }
  if (encoding.contains("unrotated")) {
    const int64_t start = model.Integer(encoding["unrotated"], {0, kMaxWidth},
                                        "the unrotated width of a head");
    model.answer().Note(
        "The spec is for the rotated slice of a head. For whole heads, set "
        "head_dim to ",
        start + spec.head_dim(), " and rotary_start to ", start, ".");
  }
  return spec;
}

// In DeepSeek's heads some channels are never rotated. The softmax scale
// carries the part of YaRN's amplitude that they miss.
double SoftmaxFactor(const Json& encoding, const v1::RotarySpec& spec) {
  if (!encoding.contains("yarn_scales_softmax") || spec.yarn().factor() <= 1) {
    return 1;
  }
  const double mscale =
      1 + spec.yarn().mscale_all_dim() * std::log(spec.yarn().factor()) / 10;
  return mscale * mscale;
}

}  // namespace posenc::models
