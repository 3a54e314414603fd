#include "core/models/extend/length.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/models/catalog.h"
#include "core/models/extend/rope.h"
#include "core/models/extend/tensor_edits.h"

namespace posenc::models {
namespace {

// Limits that configs state, but that transformers does not read.
constexpr const char* kUnreadLimits[] = {"n_ctx", "n_positions", "seq_length",
                                         "max_position_embeddings"};

// CLAP stores token types of its length, CSM's positions are its codebooks,
// ProphetNet reads rows past the last token's, Reformer's length is the product
// of two axes, and VideoPrism stores sines under a name of its own.
constexpr absl::string_view kTypesWithOtherLimits[] = {
    "clap_text_model", "csm_depth_decoder_model", "prophetnet", "reformer",
    "videoprism_text_model"};

// The tokens that a part takes today, or 0 if its config does not tell.
int64_t CurrentLength(const Part& part, const Draft& config) {
  for (const v1::PositionTensor& tensor : part.model.tensors()) {
    if (tensor.has_first_row() && tensor.shape_size() == 2) {
      return tensor.shape(0) - tensor.first_row();
    }
  }
  if (part.model.has_max_length()) return part.model.max_length();
  for (const char* name : kUnreadLimits) {
    const Json& limit = config.Get(KeyIn(part.path, name));
    if (limit.is_number_integer() && kLengths.Contains(limit)) {
      return limit.get<int64_t>();
    }
  }
  return 0;
}

// Some checkpoints store a table of sines, which may have rows before that of
// the first token.
void RebuildStoredTable(v1::SinusoidalSpec spec, int64_t rows, int64_t added,
                        v1::PlanExtensionResponse& plan) {
  const int64_t offset = spec.position_offset();
  spec.clear_position_offset();
  for (const char* name : {"embed_positions.weight", "embed_positions.weights",
                           "position_embeddings.weight"}) {
    for (const int64_t count : {rows, rows + offset}) {
      *AddTensorEdit(name, {count, spec.dim()}, {count + added, spec.dim()},
                     plan)
           .mutable_spec()
           ->mutable_sinusoidal() = spec;
    }
  }
}

// Interpolates the tables whose shape follows the config's length.
absl::Status ResizeTables(const Part& part, const Resolved& longer,
                          v1::PlanExtensionResponse& plan) {
  for (int i = 0;
       i < std::min(part.model.tensors_size(), longer.model.tensors_size());
       ++i) {
    const v1::PositionTensor& table = part.model.tensors(i);
    const auto& shape = longer.model.tensors(i).shape();
    if (absl::c_equal(table.shape(), shape)) {
      if (!table.has_first_row() ||
          (!shape.empty() && shape[0] - table.first_row() >= plan.length())) {
        continue;
      }
      return InvalidArgument("the size of ", table.name(),
                             " does not follow the length in the config of ",
                             part.type, ", so it cannot be extended");
    }
    if (table.kind() != v1::ENCODING_KIND_LEARNED || table.shape_size() != 2 ||
        shape.size() != 2) {
      return InvalidArgument(
          "the size of ", table.name(),
          " follows the length, and no way to resize it is known");
    }
    const int64_t kept = table.first_row();
    Interpolate({table.shape(0) - kept}, {shape[0] - kept},
                v1::RESAMPLING_FILTER_LINEAR,
                AddTensorEdit(table.name(), table.shape(), shape, plan))
        .set_first_rows(kept);
  }
  return absl::OkStatus();
}

// Raises the limit of a part by `added` tokens.
absl::Status Lengthen(const Part& part, int64_t added, Draft& config,
                      v1::PlanExtensionResponse& plan) {
  const int64_t limit = part.model.max_length();
  if (!part.model.has_max_length()) {
    if (part.model.kind() != v1::ENCODING_KIND_LEARNED) return absl::OkStatus();
    return InvalidArgument("no key of this ", part.type,
                           " config gives the length of its table; "
                           "for a vision model, give an image size");
  }
  // DeBERTa's buckets follow the length unless this key fixes them.
  if (const std::string key = KeyIn(part.path, "max_relative_positions");
      absl::StartsWith(part.type, "deberta") && config.Get(key) < 1) {
    config.Set(key, limit);
  }
  config.Set(part, TextField(part.encoding, "max_length"), limit + added);
  POSENC_ASSIGN_OR_RETURN(const Resolved longer,
                          Resolve(config.json(), part.choice));
  const v1::EncodingSpec& spec = part.model.spec();
  if (longer.model.spec().SerializeAsString() != spec.SerializeAsString()) {
    return InvalidArgument(
        "the encoding of ", part.type,
        " changes with its length, so its weights would not fit");
  }
  if (spec.has_sinusoidal()) {
    RebuildStoredTable(spec.sinusoidal(), limit, added, plan);
  }
  AddTensorEdit("position_ids", {1, limit}, {1, limit + added}, plan)
      .set_counts_up(true);
  return ResizeTables(part, longer, plan);
}

void Summarize(v1::PlanExtensionResponse& plan) {
  if (absl::c_any_of(plan.tensors(), [](const auto& edit) {
        return edit.has_interpolation();
      })) {
    plan.set_kind(v1::ENCODING_KIND_LEARNED);
    plan.set_summary("The learned table is stretched by linear interpolation.");
    plan.set_fine_tuning(
        "It needs fine-tuning: every position gets a new row, so even short "
        "inputs get worse until then.");
  } else if (plan.kind() == v1::ENCODING_KIND_SINUSOIDAL) {
    plan.set_summary(
        "Sinusoids exist at any position, so only the limits change, and any "
        "stored table is rebuilt.");
    plan.set_fine_tuning(
        "It usually needs fine-tuning for the new positions. The others are as "
        "before.");
  } else if (plan.kind() == v1::ENCODING_KIND_ALIBI) {
    plan.set_summary(
        "ALiBi's biases exist at any distance, so only the limits change.");
    plan.set_fine_tuning(
        "It usually works without fine-tuning at up to about twice the trained "
        "length.");
  } else {
    plan.set_summary(
        "It has no table with a last position, so only the limits change.");
    plan.set_fine_tuning(
        "It usually needs fine-tuning to do well far past the trained length. "
        "Short inputs are as before.");
  }
}

}  // namespace

absl::Status PlanLength(int64_t length, std::vector<Part> parts, Draft& config,
                        v1::PlanExtensionResponse& plan) {
  if (length < 2 || length > kMaxPosition) {
    return InvalidArgument("the length is ", length,
                           ", but it must be from 2 to ", kMaxPosition);
  }
  // A wrapper's other models, and an encoder of audio, stay as they are.
  std::erase_if(
      parts, [path = parts[0].path, type = parts[0].type](const Part& part) {
        return part.path != path || part.type != type ||
               Field(part.encoding, "max_length") == "max_source_positions";
      });
  if (parts.empty()) {
    return InvalidArgument(
        "this model takes audio, whose length cannot be extended");
  }
  if (absl::c_linear_search(kTypesWithOtherLimits, parts[0].type)) {
    return InvalidArgument("more than the encoding of ", parts[0].type,
                           " follows its length, so it cannot be extended");
  }
  plan.set_length(length);
  plan.set_kind(parts[0].model.kind());
  if (plan.kind() == v1::ENCODING_KIND_ROTARY) {
    return PlanRope(parts, config, plan);
  }

  std::vector<int64_t> current;
  current.reserve(parts.size());
  for (const Part& part : parts) current.push_back(CurrentLength(part, config));
  plan.set_current_length(*absl::c_min_element(current));
  POSENC_RETURN_IF_ERROR(CheckLonger(plan));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (current[i] >= length) continue;
    POSENC_RETURN_IF_ERROR(
        Lengthen(parts[i], length - current[i], config, plan));
  }
  for (const char* name : kUnreadLimits) {
    config.Raise(KeyIn(parts[0].path, name), length);
  }
  Summarize(plan);
  return absl::OkStatus();
}

}  // namespace posenc::models
