// ResolveModel, CompareModels and ListModels.

#include "core/engine/calls/calls.h"
#include "core/models/catalog.h"
#include "core/models/compare.h"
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

std::unique_ptr<Job> NewListModelsJob(TableCache& /*cache*/, Store& /*store*/) {
  return NewUnaryJob<v1::ListModelsRequest>(
      [](const v1::ListModelsRequest& /*request*/)
          -> absl::StatusOr<v1::ListModelsResponse> {
        return models::ListCatalog();
      });
}

}  // namespace posenc
