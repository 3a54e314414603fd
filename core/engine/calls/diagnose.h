#ifndef POSENC_CORE_ENGINE_CALLS_DIAGNOSE_H_
#define POSENC_CORE_ENGINE_CALLS_DIAGNOSE_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"

namespace posenc {

// The job of InspectService.Diagnose. `cache` must outlive it.
std::unique_ptr<Job> NewDiagnoseJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_DIAGNOSE_H_
