// The calls GetTable and GetRows.

#ifndef POSENC_CORE_JOBS_TABLE_JOB_H_
#define POSENC_CORE_JOBS_TABLE_JOB_H_

#include <memory>

#include "core/cache/table_cache.h"
#include "core/jobs/job.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// `cache` must outlive the job.
std::unique_ptr<Job> NewGetTableJob(TableCache& cache);
std::unique_ptr<Job> NewGetRowsJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_TABLE_JOB_H_
