#include "core/models/resolve.h"

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/formats/json/parse.h"
#include "core/models/parts.h"
#include "core/models/warnings.h"

namespace posenc {
namespace models {
namespace {

// Meta's and Mistral's keys. MLX's converters add a model_type to them.
bool IsParams(const Key& config) {
  const Key type = config["model_type"];
  return config["dim"].present() && config["n_heads"].present() &&
         !config["hidden_size"].present() &&
         (!type.present() || type.Says("llama") || type.Says("mistral") ||
          type.Says("mixtral"));
}

// Tells the format by its keys, and reads the name of the model.
void Identify(const Key& config) {
  v1::ResolveModelResponse& response = config.answer().response();
  const auto named_by = [&](v1::ConfigFormat format, const char* name) {
    if (!config[name].present()) return false;
    response.set_format(format);
    response.set_model_type(config[name].Text());
    return true;
  };
  if (named_by(v1::CONFIG_FORMAT_GGUF, "general.architecture") ||
      named_by(v1::CONFIG_FORMAT_DIFFUSERS, "_class_name")) {
    return;
  }
  if (IsParams(config)) {
    response.set_format(v1::CONFIG_FORMAT_PARAMS);
    response.set_model_type("params");
    return;
  }
  const Key type = config["model_type"];
  const bool is_timm = !type.present() || type.Says("timm_wrapper");
  if ((is_timm && named_by(v1::CONFIG_FORMAT_TIMM, "architecture")) ||
      named_by(v1::CONFIG_FORMAT_TRANSFORMERS, "model_type")) {
    return;
  }
  config.answer().Refuse(
      type.Stated(),
      ", and the other keys are not those of params.json, diffusers or timm; ",
      kByHand);
}

absl::Status FailWithoutSpec(const v1::ResolveModelResponse& response) {
  const absl::string_view what = absl::StripSuffix(response.summary(), ".");
  if (response.kind() != v1::ENCODING_KIND_LEARNED) {
    return absl::FailedPreconditionError(
        absl::StrCat(what, ", so there is no table to compute"));
  }
  return absl::FailedPreconditionError(absl::StrCat(
      what,
      ", which lies in its checkpoint and not in its config; import it with "
      "`posenc store import CHECKPOINT --name NAME`, then use --learned NAME"));
}

}  // namespace

absl::StatusOr<Resolved> Resolve(const Json& config, const Choice& choice) {
  Answer answer;
  const Key top(config, answer);
  Identify(top);
  POSENC_RETURN_IF_ERROR(answer.status());

  v1::ResolveModelResponse& response = answer.response();
  ResolveType(response.format(), response.model_type(), top, choice);
  if (top["auto_map"].present()) {
    answer.Note(
        "The config names code of its own in auto_map. This answer is for "
        "transformers' code.");
  }
  POSENC_RETURN_IF_ERROR(answer.status());
  if (!response.has_spec() && !choice.describe) {
    return FailWithoutSpec(response);
  }
  WarnOfInconsistentScaling(response);
  return Resolved{std::move(answer.source()), std::move(response)};
}

}  // namespace models

absl::StatusOr<v1::ResolveModelResponse> ResolveModel(
    const v1::ResolveModelRequest& request) {
  POSENC_ASSIGN_OR_RETURN(const nlohmann::json config,
                          ParseJson(request.config_json()));
  models::Choice choice = {.layer_type = request.layer_type(),
                           .describe = request.describe()};
  if (request.has_layer()) choice.layer = request.layer();
  POSENC_ASSIGN_OR_RETURN(models::Resolved resolved,
                          models::Resolve(config, choice));
  return std::move(resolved.model);
}

}  // namespace posenc
