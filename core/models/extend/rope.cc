#include "core/models/extend/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/catalog.h"
#include "core/models/extend/rope_methods.h"
#include "core/models/extend/server_flags.h"
#include "core/models/extend/tensor_edits.h"
#include "core/models/spec_template.h"

namespace posenc::models {
namespace {

using Method = v1::ExtensionMethod;

// Far above any model's. It keeps the call quick.
constexpr int kMaxComparedWidth = 2048;

// Every layer of these has the window, if their config gives one.
constexpr absl::string_view kTypesWithOneWindow[] = {"mistral", "mixtral",
                                                     "phi3", "starcoder2"};

// Whether these layers see no new distance, however long the input.
bool IsLocal(const Part& part, const std::string& layer_type,
             const Draft& config) {
  const Json& window = config.Get(KeyIn(part.path, "sliding_window"));
  if (window.is_number() && window > part.model.max_length()) return false;
  return absl::StrContains(layer_type, "sliding") ||
         absl::StrContains(layer_type, "chunked") ||
         (window.is_number() &&
          absl::c_linear_search(kTypesWithOneWindow, part.type));
}

// The encodings of the layers that will see new distances.
std::vector<Part> FindGlobalLayers(const std::vector<Part>& parts,
                                   const Draft& config) {
  std::vector<Part> found;
  for (const Part& part : parts) {
    const std::string& type = part.choice.layer_type;
    const bool is_sum_of_others =
        type.empty() &&
        absl::c_any_of(part.model.layers(), [](const auto& group) {
          return !group.layer_type().empty();
        });
    if (part.model.spec().has_rotary() && !is_sum_of_others &&
        !IsLocal(part, type, config)) {
      found.push_back(part);
    }
  }
  return found;
}

std::string FineTuning(Method method, const Stretch& stretch, bool is_needed) {
  if (!is_needed) return "It needs no fine-tuning for RoPE's sake.";
  if (stretch.length > 4 * stretch.current) {
    return "It usually needs fine-tuning at over four times the trained "
           "length.";
  }
  switch (method) {
    case v1::EXTENSION_METHOD_NONE:
      return "It needs fine-tuning: the loss usually climbs steeply past the "
             "trained length.";
    case v1::EXTENSION_METHOD_LINEAR:
      return "It needs fine-tuning: until then even short inputs get much "
             "worse.";
    case v1::EXTENSION_METHOD_NTK:
      return "It often works without fine-tuning at twice the trained length, "
             "but needs it for more.";
    case v1::EXTENSION_METHOD_DYNAMIC:
      return "It usually works without fine-tuning, but cached keys go stale "
             "as the input grows.";
    default:
      return "It usually works without fine-tuning at up to about four times "
             "the trained length.";
  }
}

// The distance between the rotations of two neighbouring positions.
double Resolution(const v1::WaveDescription& waves) {
  double sum = 0;
  for (const double frequency : waves.frequencies()) {
    sum += std::pow(2 * std::sin(frequency / 2), 2);
  }
  return std::sqrt(sum);
}

absl::Status Compare(const v1::EncodingSpec& before,
                     const v1::EncodingSpec& after, const Stretch& stretch,
                     v1::MethodComparison& comparison) {
  v1::EncodingSpec unscaled = before;
  if (!before.rotary().has_proportional()) {
    unscaled.mutable_rotary()->clear_scaling();
  }
  POSENC_ASSIGN_OR_RETURN(const v1::WaveDescription first,
                          DescribeWaves(unscaled));
  POSENC_ASSIGN_OR_RETURN(const v1::WaveDescription today,
                          DescribeWaves(WithLength(before, stretch.current)));
  POSENC_ASSIGN_OR_RETURN(const v1::WaveDescription next,
                          DescribeWaves(WithLength(after, stretch.length)));
  constexpr double kRounding = 1e-4;
  for (int i = 0;
       i < std::min(today.frequencies_size(), next.frequencies_size()); ++i) {
    const double frequency = next.frequencies(i);
    comparison.add_slowdowns(frequency == 0 ? 1
                                            : today.frequencies(i) / frequency);
    if (std::abs(comparison.slowdowns(i) - 1) > 1e-9) {
      comparison.add_changed_pairs(i);
    }
    const double seen = std::max(first.frequencies(i) * stretch.original,
                                 today.frequencies(i) * stretch.current);
    if (seen < 2 * std::numbers::pi &&
        frequency * stretch.length > seen * (1 + kRounding)) {
      comparison.add_unseen_pairs(i);
    }
  }
  if (Resolution(today) > 0) {
    comparison.set_resolution_loss(1 - Resolution(next) / Resolution(today));
  }
  comparison.set_amplitude(next.amplitude());
  return absl::OkStatus();
}

// Tries methods on copies of a config.
struct Trial {
  // Fills in `comparison`, and gives the edited config.
  absl::StatusOr<Draft> Run(Method method,
                            v1::MethodComparison& comparison) const {
    if (scaled.empty() && method != v1::EXTENSION_METHOD_NONE) {
      return InvalidArgument("no layer with RoPE will see a new distance");
    }
    Draft draft = config;
    for (const Part& part : scaled) {
      POSENC_RETURN_IF_ERROR(ApplyMethod(method, part, stretch, draft));
    }
    const v1::EncodingSpec& before = shown.model.spec();
    const bool is_dynamic =
        method == v1::EXTENSION_METHOD_DYNAMIC ||
        (method == v1::EXTENSION_METHOD_NONE && before.rotary().has_dynamic());
    draft.Set(shown, TextField(shown.encoding, "max_length"),
              is_dynamic ? stretch.original : stretch.length);
    POSENC_ASSIGN_OR_RETURN(const Resolved after,
                            Resolve(draft.json(), shown.choice));
    POSENC_RETURN_IF_ERROR(
        Compare(before, after.model.spec(), stretch, comparison));
    if (scaled.empty()) comparison.clear_unseen_pairs();
    comparison.set_fine_tuning(FineTuning(method, stretch, !scaled.empty()));
    *comparison.mutable_edits() = draft.edits();
    return draft;
  }

  const Draft& config;
  const std::vector<Part>& scaled;
  const Part& shown;
  Stretch stretch;
};

// docs/guide/extend.md has the measurement behind this order.
Method Recommend(const v1::RotarySpec& spec,
                 const v1::PlanExtensionResponse& plan) {
  // A larger base would hardly slow the few pairs that turn.
  const Method fallback = spec.has_proportional() ? v1::EXTENSION_METHOD_LINEAR
                                                  : v1::EXTENSION_METHOD_NTK;
  for (const Method method :
       {MethodOf(spec), v1::EXTENSION_METHOD_YARN, fallback}) {
    if (method != v1::EXTENSION_METHOD_NONE &&
        plan.methods(method - 1).refusal().empty()) {
      return method;
    }
  }
  return v1::EXTENSION_METHOD_NONE;
}

void NoteLayers(const Part& part, const Draft& config, const Resolved& after,
                v1::PlanExtensionResponse& plan) {
  for (int i = 0;
       i < std::min(part.model.layers_size(), after.model.layers_size()); ++i) {
    const v1::LayerGroup& group = part.model.layers(i);
    if (!group.has_spec() || !IsLocal(part, group.layer_type(), config)) {
      continue;
    }
    plan.add_notes(
        absl::StrCat("Layers ", FormatNumbers(group.layers()),
                     " see only a window of the input, ",
                     group.spec().SerializeAsString() ==
                             after.model.layers(i).spec().SerializeAsString()
                         ? "so they stay as they are."
                         : "but change too, since this config has one scaling "
                           "for all layers."));
  }
}

}  // namespace

absl::Status CheckLonger(const v1::PlanExtensionResponse& plan) {
  if (plan.length() > plan.current_length()) return absl::OkStatus();
  return InvalidArgument("the model takes ", plan.current_length(),
                         " tokens already; give a length above that, not ",
                         plan.length());
}

absl::Status PlanRope(const std::vector<Part>& parts, Draft& config,
                      v1::PlanExtensionResponse& plan) {
  const std::vector<Part> scaled = FindGlobalLayers(parts, config);
  const Part& shown = scaled.empty() ? parts.back() : scaled[0];
  const v1::RotarySpec& spec = shown.model.spec().rotary();
  if (!shown.model.spec().has_rotary() || !shown.model.has_max_length()) {
    return InvalidArgument("the config of ", shown.type,
                           " does not give one RoPE and a length for it; "
                           "for a vision model, give an image size");
  }
  const Trial trial = {config, scaled, shown,
                       Stretch::Of(shown, config, plan.length())};
  plan.set_current_length(trial.stretch.current);
  plan.set_original_length(trial.stretch.original);
  POSENC_RETURN_IF_ERROR(CheckLonger(plan));
  if (spec.rotary_dim() > kMaxComparedWidth) {
    return InvalidArgument("the rotary width is ", spec.rotary_dim(),
                           ", over the limit of ", kMaxComparedWidth,
                           " for a comparison; check the config's head_dim");
  }
  if (spec.has_longrope()) {
    return InvalidArgument(
        "this model has LongRoPE, whose factors were searched for its length "
        "and cannot be "
        "extended; start from its short-context version");
  }

  std::vector<absl::StatusOr<Draft>> drafts;
  for (int method = v1::EXTENSION_METHOD_NONE;
       method <= v1::ExtensionMethod_MAX; ++method) {
    v1::MethodComparison& comparison = *plan.add_methods();
    comparison.set_method(static_cast<Method>(method));
    drafts.push_back(trial.Run(comparison.method(), comparison));
    comparison.set_refusal(std::string{drafts.back().status().message()});
  }
  plan.set_recommended(Recommend(spec, plan));
  if (plan.method() == v1::EXTENSION_METHOD_UNSPECIFIED) {
    plan.set_method(plan.recommended());
  }
  const absl::StatusOr<Draft>& chosen = drafts[plan.method() - 1];
  POSENC_RETURN_IF_ERROR(WithPrefix(
      "the method " + MethodName(plan.method()) + " cannot be used: ",
      chosen.status()));

  POSENC_ASSIGN_OR_RETURN(const Resolved after,
                          Resolve(chosen->json(), shown.choice));
  plan.set_fine_tuning(plan.methods(plan.method() - 1).fine_tuning());
  plan.set_summary(
      plan.method() == v1::EXTENSION_METHOD_NONE
          ? "RoPE stays as it is, and only the limits change."
          : absl::StrCat("RoPE is stretched from its original length of ",
                         trial.stretch.original, " by a factor of ",
                         trial.stretch.factor, ", with the method ",
                         MethodName(plan.method()), "."));
  NoteLayers(shown, config, after, plan);
  if (plan.method() == v1::EXTENSION_METHOD_DYNAMIC) {
    plan.add_notes(
        "The config's length is the original one, since dynamic scaling begins "
        "there.");
  }
  if (MethodOf(spec) != v1::EXTENSION_METHOD_NONE &&
      plan.method() != MethodOf(spec) &&
      plan.method() != v1::EXTENSION_METHOD_NONE) {
    plan.add_notes(
        "This replaces the model's " + MethodName(MethodOf(spec)) +
        " scaling. If it was trained with that, it needs fine-tuning.");
  }
  SetServerFlags(shown, after.model.spec().rotary(), plan);
  if (shown.type == "roformer") {  // It stores its sines and cosines.
    v1::SinusoidalSpec& table =
        *AddTensorEdit("embed_positions.weight",
                       {plan.current_length(), spec.rotary_dim()},
                       {plan.length(), spec.rotary_dim()}, plan)
             .mutable_spec()
             ->mutable_sinusoidal();
    table.set_dim(spec.rotary_dim());
    table.set_layout(v1::LAYOUT_SIN_COS);
  }
  config = *chosen;
  return absl::OkStatus();
}

}  // namespace posenc::models
