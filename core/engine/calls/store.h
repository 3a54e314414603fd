// The calls of StoreService. `store` and `cache` must outlive the jobs.

#ifndef POSENC_CORE_ENGINE_CALLS_STORE_H_
#define POSENC_CORE_ENGINE_CALLS_STORE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"
#include "core/store/store.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

std::unique_ptr<Job> NewCreateTableJob(Store& store, TableCache& cache);
std::unique_ptr<Job> NewPublishTableJob(Store& store);
std::unique_ptr<Job> NewResizeTableJob(Store& store);

absl::StatusOr<v1::GetVersionResponse> GetVersion(
    const Store& store, const v1::GetVersionRequest& request);

absl::StatusOr<v1::ListVersionsResponse> ListVersions(
    const Store& store, const v1::ListVersionsRequest& request);

absl::StatusOr<v1::DeleteVersionResponse> DeleteVersion(
    Store& store, const v1::DeleteVersionRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_STORE_H_
