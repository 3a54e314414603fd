// ResolveModel, CompareModels, PlanExtension and ListModels.

#include "core/engine/calls/calls.h"
#include "core/inspect/plot/extension.h"
#include "core/models/catalog.h"
#include "core/models/compare.h"
#include "core/models/extend/plan.h"
#include "core/models/resolve.h"

namespace posenc {

std::unique_ptr<Job> NewResolveModelJob(TableCache& /*cache*/,
                                        Store& /*store*/) {
  return NewUnaryJob<v1::ResolveModelRequest>(ResolveModel);
}

std::unique_ptr<Job> NewCompareModelsJob(TableCache& /*cache*/,
                                         Store& /*store*/) {
  return NewUnaryJob<v1::CompareModelsRequest>(CompareModels);
}

std::unique_ptr<Job> NewPlanExtensionJob(TableCache& /*cache*/,
                                         Store& /*store*/) {
  return NewUnaryJob<v1::PlanExtensionRequest>(
      [](const v1::PlanExtensionRequest& request) {
        absl::StatusOr<v1::PlanExtensionResponse> plan = PlanExtension(request);
        if (plan.ok() && request.plot() && !plan->methods().empty()) {
          plan->set_svg(plot::DrawExtension(*plan));
        }
        return plan;
      });
}

std::unique_ptr<Job> NewListModelsJob(TableCache& /*cache*/, Store& /*store*/) {
  return NewUnaryJob<v1::ListModelsRequest>(
      [](const v1::ListModelsRequest& /*request*/)
          -> absl::StatusOr<v1::ListModelsResponse> {
        return models::ListCatalog();
      });
}

}  // namespace posenc
