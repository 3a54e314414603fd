#ifndef POSENC_CORE_ENGINE_CALLS_DESCRIBE_H_
#define POSENC_CORE_ENGINE_CALLS_DESCRIBE_H_

#include "absl/status/statusor.h"
#include "core/encodings/cache/table_cache.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// The call Describe.
absl::StatusOr<v1::DescribeResponse> Describe(
    TableCache& cache, const v1::DescribeRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_DESCRIBE_H_
