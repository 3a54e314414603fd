#include "core/models/part.h"

#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace posenc::models {
namespace {

const Setting& Pick(const Part& part, Setting Sizes::*size) {
  const Setting& own = part.layer.sizes.*size;
  return own.key.empty() ? part.model.sizes.*size : own;
}

}  // namespace

int64_t Part::Read(const Setting& setting, Range range) const {
  const Key key = OneOf({config[setting.alias], config[setting.key]});
  return key.Integer(range, setting.fallback);
}

int64_t Part::Width() const {
  return Read(Pick(*this, &Sizes::width), kLengths);
}

int64_t Part::Heads() const {
  return Read(Pick(*this, &Sizes::heads), kWidths);
}

int64_t Part::MaxLength() const {
  return Read(Pick(*this, &Sizes::max_length), kLengths);
}

void Part::Describe() const {
  v1::ResolveModelResponse& response = answer().response();
  if (!model.sizes.max_length.key.empty()) response.set_max_length(MaxLength());
  if (!model.traits.note.empty()) answer().Note(model.traits.note);

  switch (const EmbeddingScale rule = model.traits.embedding) {
    case EmbeddingScale::kNoTokens:
      return;
    case EmbeddingScale::kOne:
      return response.set_embedding_scale(1);
    case EmbeddingScale::kRootOfWidth:
      return response.set_embedding_scale(std::sqrt(Width()));
    case EmbeddingScale::kRootUnlessDisabled:
    case EmbeddingScale::kRootIfEnabled: {
      const bool scaled = config["scale_embedding"].Flag(
          rule == EmbeddingScale::kRootUnlessDisabled);
      return response.set_embedding_scale(scaled ? std::sqrt(Width()) : 1);
    }
    case EmbeddingScale::kMultiplier:
      return response.set_embedding_scale(
          config["embedding_multiplier"].Real(kFactors, 1));
  }
}

void Part::SetSoftmaxScale(double head_dim) const {
  v1::ResolveModelResponse& response = answer().response();
  switch (model.traits.softmax) {
    case SoftmaxScale::kInverseRootOfHead:
      if (head_dim > 0) response.set_softmax_scale(1 / std::sqrt(head_dim));
      return;
    case SoftmaxScale::kOne:
      return response.set_softmax_scale(1);
    case SoftmaxScale::kQueryScalar:
      return response.set_softmax_scale(
          1 / std::sqrt(config["query_pre_attn_scalar"].Real(kFactors, 256)));
    case SoftmaxScale::kMultiplier:
      return response.set_softmax_scale(
          config["attention_multiplier"].Real(kFactors, 1));
  }
}

void Part::FailAsLearned(absl::string_view what) const {
  answer().Fail(absl::FailedPreconditionError(absl::StrCat(
      what,
      " has a learned position table, which lies in its checkpoint and not in "
      "its config; import it with `posenc store import CHECKPOINT --name "
      "NAME`, then use --learned NAME")));
}

void Part::RefuseUnreadPositionKeys() const {
  for (const std::string& name : config.UnreadNames()) {
    const Key key = config[name];
    // Training frameworks leave switches that are off, and factors of one.
    if (!IsPositionKey(name) || key.Equals(0) ||
        (absl::EndsWith(name, "_factor") && key.Equals(1))) {
      continue;
    }
    return answer().Refuse(
        key.Stated(), ", which is no known setting of ", model.type,
        " and may change the encoding; remove it, or ", kByHand);
  }
}

bool IsPositionKey(absl::string_view name) {
  // These say which layers are rotated, not how.
  if (absl::StartsWith(name, "no_rope_layer")) return false;
  for (const absl::string_view word : absl::StrSplit(name, '_')) {
    if (word == "rope" || word == "mrope" || word == "rotary" ||
        word == "alibi") {
      return true;
    }
  }
  return false;
}

}  // namespace posenc::models
