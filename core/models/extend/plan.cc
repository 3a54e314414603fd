#include "core/models/extend/plan.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/json/parse.h"
#include "core/models/extend/draft.h"
#include "core/models/extend/image_size.h"
#include "core/models/extend/length.h"

namespace posenc {

absl::StatusOr<v1::PlanExtensionResponse> PlanExtension(
    const v1::PlanExtensionRequest& request) {
  if (request.has_length() == !request.image_size().empty()) {
    return InvalidArgument("give either a length or an image size");
  }
  if (!v1::ExtensionMethod_IsValid(request.method())) {
    return InvalidArgument("the method ", request.method(), " is not known");
  }
  POSENC_ASSIGN_OR_RETURN(nlohmann::json json,
                          ParseJson(request.config_json()));
  POSENC_ASSIGN_OR_RETURN(const std::vector<models::Part> parts,
                          models::ListParts(json));
  models::Draft config("config.json", std::move(json));
  v1::PlanExtensionResponse plan;
  plan.set_model_type(parts[0].model.model_type());
  plan.set_method(request.method());
  POSENC_RETURN_IF_ERROR(
      request.has_length()
          ? models::PlanLength(request.length(), parts, config, plan)
          : models::PlanImageSize(request.image_size(), parts, config, plan));
  if (plan.methods().empty() &&
      request.method() != v1::EXTENSION_METHOD_UNSPECIFIED) {
    return InvalidArgument(
        "a method is a way to scale RoPE, which this model does not need; give "
        "none");
  }
  *plan.mutable_edits() = config.edits();
  if (!config.Get("auto_map").is_null()) {
    plan.add_notes(
        "The config names code of its own in auto_map. This plan is for "
        "transformers' code.");
  }
  return plan;
}

}  // namespace posenc
