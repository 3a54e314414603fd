// The resolvers of every family but rotary.

#include "core/models/families.h"

#include <numbers>
#include <string>
#include <vector>

namespace posenc::models {
namespace {

v1::EncodingSpec& SpecOf(const Part& part) {
  return *part.answer().response().mutable_spec();
}

// The width of a table that is added to the embeddings.
int32_t TableWidth(const Part& part, int64_t min, int64_t multiple) {
  const int64_t width = part.Width();
  if (width < min || width > kMaxWidth || width % multiple != 0) {
    const Setting& own = part.layer.sizes.width;
    const Setting& setting = own.key.empty() ? part.model.sizes.width : own;
    const Key key =
        OneOf({part.config[setting.alias], part.config[setting.key]});
    part.answer().Refuse(
        key.Stated(), ", but ", part.model.type, " needs a width from ", min,
        " to ", kMaxWidth,
        multiple > 1 ? absl::StrCat(" that is a multiple of ", multiple) : "");
    return 0;
  }
  const int64_t head_dim = width / part.Heads();
  part.SetSoftmaxScale(head_dim);
  return width;
}

// An image's or a patch's side, from a number or a pair of equal ones.
int64_t Side(const Key& key, int64_t fallback) {
  if (!key.is_list()) return key.Integer(kWidths, fallback);
  const std::vector<int64_t> sides = key.Integers(kWidths);
  if (sides.size() == 2 && sides[0] == sides[1]) return sides[0];
  key.answer().Refuse(key.Stated(),
                      ", but the model's table is only defined for a square");
  return fallback;
}

}  // namespace

void Resolve(const Part& part, const Sinusoidal& sinusoidal) {
  if (!sinusoidal.enabling_key.empty() &&
      !part.config[sinusoidal.enabling_key].Flag(false)) {
    return part.FailAsLearned(
        absl::StrCat(part.model.type, " without ", sinusoidal.enabling_key));
  }
  v1::SinusoidalSpec& spec = *SpecOf(part).mutable_sinusoidal();
  const bool even_only = sinusoidal.odd_rule == v1::ODD_RULE_UNSPECIFIED;
  spec.set_dim(TableWidth(part, sinusoidal.frequency_shift > 0 ? 4 : 1,
                          even_only ? 2 : 1));
  spec.set_layout(sinusoidal.layout);
  spec.set_frequency_shift(sinusoidal.frequency_shift);
  if (spec.dim() % 2 != 0) spec.set_odd_rule(sinusoidal.odd_rule);
  if (sinusoidal.offset == Offset::kNone) return;

  const int64_t pad =
      part.config["pad_token_id"].Integer({sinusoidal.min_padding_id, 1e15}, 1);
  spec.set_padding_row(pad);
  if (sinusoidal.offset == Offset::kTwo) {
    spec.set_position_offset(2);
  } else {
    spec.set_position_offset(pad + 1);
    part.answer().Note(
        "Padding tokens are not counted. They take the row of zeros, which is "
        "at position -1.");
  }
}

void Resolve(const Part& part, const MaeGrid& /*grid*/) {
  const int32_t width = TableWidth(part, 4, 4);
  const int64_t image = Side(part.config["image_size"], 224);
  const int64_t patch = Side(part.config["patch_size"], 16);
  if (patch > image) {
    part.answer().Refuse("patch_size is ", patch,
                         ", more than the image_size of ", image);
  }
  v1::GridSpec& spec = *SpecOf(part).mutable_grid();
  for (const int axis : {1, 0}) {
    spec.add_channel_order(axis);
    v1::GridAxis& added = *spec.add_axes();
    added.set_dim(width / 2);
    added.set_length(image / patch);
  }
  spec.set_layout(v1::LAYOUT_SIN_COS);
  spec.set_class_rows(1);
}

void Resolve(const Part& part, const DetrGrid& /*grid*/) {
  const Key key = part.config["position_embedding_type"];
  const std::string type = key.Text("sine");
  if (type == "learned") return part.FailAsLearned("this detr");
  if (type != "sine") {
    return part.answer().Refuse(key.Stated(),
                                ", but it must be \"sine\" or \"learned\"");
  }
  const int32_t width = TableWidth(part, 4, 4);
  v1::GridSpec& spec = *SpecOf(part).mutable_grid();
  for (int axis = 0; axis < 2; ++axis) {
    v1::GridAxis& added = *spec.add_axes();
    added.set_dim(width / 2);
    added.set_position_scale(2 * std::numbers::pi);
    added.set_position_offset(1);
    added.set_normalize(true);
    added.set_normalize_epsilon(1e-6);
  }
  spec.set_layout(v1::LAYOUT_INTERLEAVED);
  part.answer().Note(
      "Every row depends on the size of the feature map, without its padding. "
      "Set the length of each axis (--grid HxW).");
}

void Resolve(const Part& part, const Alibi& alibi) {
  v1::AlibiSpec& spec = *SpecOf(part).mutable_alibi();
  spec.set_heads(part.Heads());
  const int64_t head_dim = part.Width() / spec.heads();
  part.SetSoftmaxScale(head_dim);
  part.answer().Note(
      "The model counts the bias from one fixed key, not from the query. That "
      "adds a constant for each query, which the softmax removes.");
  if (alibi.options_key.empty()) return;

  const Key options = part.config[alibi.options_key];
  if (!options["alibi"].Flag(true)) {
    part.answer().Refuse(options["alibi"].Stated(),
                         ", but only ALiBi is known for ", part.model.type,
                         "; ", kByHand);
  }
  options["rope"].MustAgree(0, "its value for this model");
  if (const Key scale = options["softmax_scale"]; scale.present()) {
    part.answer().response().set_softmax_scale(scale.Real(kFactors));
  }
  const Key max_bias = options["alibi_bias_max"];
  spec.set_max_bias(max_bias.Real({1e-9, 64}, 8));
  if (spec.max_bias() != 8) {
    part.answer().Note(max_bias.Stated(),
                       ", and the spec follows it. transformers 5.17 ignores "
                       "that key and uses 8.");
  }
}

void Resolve(const Part& part, const T5Buckets& /*buckets*/) {
  v1::T5BucketsSpec& spec = *SpecOf(part).mutable_t5_buckets();
  const bool encoder = part.layer.name == "encoder";
  spec.set_stack(encoder ? v1::T5_STACK_ENCODER : v1::T5_STACK_DECODER);
  spec.set_buckets(part.config["relative_attention_num_buckets"].Integer(
      {encoder ? 4.0 : 2.0, 1024}, 32));
  spec.set_max_distance(
      part.config["relative_attention_max_distance"].Integer(kLengths, 128));
  const int exact = spec.buckets() / (encoder ? 4 : 2);
  if (spec.max_distance() <= exact) {
    part.answer().Refuse("relative_attention_max_distance is ",
                         spec.max_distance(), ", but with ", spec.buckets(),
                         " buckets it must be above ", exact);
  }
  part.SetSoftmaxScale(0);
  part.answer().Note(
      "A bucket is a row of the checkpoint's learned relative_attention_bias. "
      "Cross-attention has no bias.");
}

void Resolve(const Part& part, const Learned& /*learned*/) {
  const Key type = part.config["position_embedding_type"];
  if (type.Text("absolute") != "absolute") {
    part.answer().Refuse(type.Stated(), ", which is not known for ",
                         part.model.type, "; ", kByHand);
  }
  part.RefuseUnreadPositionKeys();
  part.FailAsLearned(part.model.type);
}

void Resolve(const Part& part, const Inexpressible& inexpressible) {
  part.answer().Refuse("no spec gives the encoding of ", part.model.type, ": ",
                       inexpressible.reason);
}

void Resolve(const Part& part, const Composite& /*composite*/) {
  part.answer().Refuse(part.config["model_type"].Stated(),
                       ", which cannot be a part of another model");
}

}  // namespace posenc::models
