// The calls GetTable and GetRows.

#ifndef POSENC_CORE_ENGINE_CALLS_GET_TABLE_H_
#define POSENC_CORE_ENGINE_CALLS_GET_TABLE_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// `cache` must outlive the job.
std::unique_ptr<Job> NewGetTableJob(TableCache& cache);
std::unique_ptr<Job> NewGetRowsJob(TableCache& cache);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_GET_TABLE_H_
