#ifndef POSENC_CORE_JOBS_POSITION_IDS_JOB_H_
#define POSENC_CORE_JOBS_POSITION_IDS_JOB_H_

#include <memory>

#include "core/jobs/job.h"

namespace posenc {

// The call BuildPositions.
std::unique_ptr<Job> NewBuildPositionsJob();

}  // namespace posenc

#endif  // POSENC_CORE_JOBS_POSITION_IDS_JOB_H_
