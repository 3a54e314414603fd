// The calls GetTable and GetRows.

#ifndef POSENC_CORE_JOBS_TABLE_JOB_H_
#define POSENC_CORE_JOBS_TABLE_JOB_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/cache/table_cache.h"
#include "core/jobs/job.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// `cache` must outlive the job.
std::unique_ptr<Job> NewGetTableJob(TableCache& cache);

absl::StatusOr<v1::GetRowsResponse> GetRows(TableCache& cache,
                                            const v1::GetRowsRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_TABLE_JOB_H_
