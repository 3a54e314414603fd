#ifndef POSENC_CORE_JOBS_DIAGNOSE_JOB_H_
#define POSENC_CORE_JOBS_DIAGNOSE_JOB_H_

#include <memory>

#include "core/cache/table_cache.h"
#include "core/jobs/job.h"

namespace posenc {

// The job of InspectService.Diagnose. `cache` must outlive it.
std::unique_ptr<Job> NewDiagnoseJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_DIAGNOSE_JOB_H_
