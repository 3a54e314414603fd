#ifndef POSENC_CORE_ENGINE_CALLS_EMBED_H_
#define POSENC_CORE_ENGINE_CALLS_EMBED_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"

namespace posenc {

// The call Embed. `cache` must outlive the job.
std::unique_ptr<Job> NewEmbedJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_EMBED_H_
