#ifndef POSENC_CORE_ENGINE_CALLS_BUILD_POSITIONS_H_
#define POSENC_CORE_ENGINE_CALLS_BUILD_POSITIONS_H_

#include <memory>

#include "core/engine/job.h"

namespace posenc {

// The call BuildPositions.
std::unique_ptr<Job> NewBuildPositionsJob();

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_BUILD_POSITIONS_H_
