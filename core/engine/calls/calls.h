// The job of each call, which the .proto files specify. Each is defined in the
// file that is named after its call; those of StoreService are in store.cc.
//
// `cache` and `store` must outlive the job.

#ifndef POSENC_CORE_ENGINE_CALLS_CALLS_H_
#define POSENC_CORE_ENGINE_CALLS_CALLS_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"
#include "core/store/store.h"

namespace posenc {

std::unique_ptr<Job> NewGetTableJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewGetRowsJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewEncodeJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewEmbedJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewDescribeJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewBuildPositionsJob(TableCache& cache, Store& store);

std::unique_ptr<Job> NewResolveModelJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewCompareModelsJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewPlanExtensionJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewListModelsJob(TableCache& cache, Store& store);

std::unique_ptr<Job> NewCreateTableJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewPublishTableJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewResizeTableJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewGetVersionJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewListVersionsJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewDeleteVersionJob(TableCache& cache, Store& store);

std::unique_ptr<Job> NewDiagnoseJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewPlotJob(TableCache& cache, Store& store);
std::unique_ptr<Job> NewMeasureJob(TableCache& cache, Store& store);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_CALLS_H_
