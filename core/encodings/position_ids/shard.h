#ifndef POSENC_CORE_ENCODINGS_POSITION_IDS_SHARD_H_
#define POSENC_CORE_ENCODINGS_POSITION_IDS_SHARD_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "posenc/v1/position_ids.pb.h"

namespace posenc {

// The tokens that `shard` takes of segments with these `boundaries`, which
// begin with 0. The runs are in order, and none is empty.
absl::StatusOr<std::vector<v1::TokenRun>> ShardRuns(
    const v1::Shard& shard, absl::Span<const int64_t> boundaries);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITION_IDS_SHARD_H_
