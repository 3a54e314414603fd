// The call Plot.

#ifndef POSENC_CORE_ENGINE_CALLS_PLOT_H_
#define POSENC_CORE_ENGINE_CALLS_PLOT_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"

namespace posenc {

// `cache` must outlive the job.
std::unique_ptr<Job> NewPlotJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_PLOT_H_
