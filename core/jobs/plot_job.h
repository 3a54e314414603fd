// The call Plot.

#ifndef POSENC_CORE_JOBS_PLOT_JOB_H_
#define POSENC_CORE_JOBS_PLOT_JOB_H_

#include <memory>

#include "core/cache/table_cache.h"
#include "core/jobs/job.h"

namespace posenc {

// `cache` must outlive the job.
std::unique_ptr<Job> NewPlotJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_PLOT_JOB_H_
