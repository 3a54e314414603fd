#include "core/encodings/position_ids/shard.h"

#include <limits>

#include "core/base/status.h"
#include "core/encodings/field_checks.h"

namespace posenc {

absl::StatusOr<std::vector<v1::TokenRun>> ShardRuns(
    const v1::Shard& shard, absl::Span<const int64_t> boundaries) {
  POSENC_RETURN_IF_ERROR(CheckInteger("shard.count", shard.count(), 1,
                                      std::numeric_limits<int32_t>::max()));
  POSENC_RETURN_IF_ERROR(
      CheckInteger("shard.rank", shard.rank(), 0, shard.count() - 1));
  std::vector<v1::TokenRun> runs;
  const auto take = [&](int64_t first, int64_t count) {
    if (count == 0) return;
    runs.emplace_back().set_first(first);
    runs.back().set_count(count);
  };

  if (!shard.zigzag()) {
    const int64_t tokens = boundaries.back();
    if (tokens % shard.count() != 0) {
      return InvalidArgument(
          "shard.count is ", shard.count(), ", which does not divide the ",
          tokens, " tokens; pad them to a multiple of ", shard.count());
    }
    take(tokens / shard.count() * shard.rank(), tokens / shard.count());
    return runs;
  }

  const int64_t parts = int64_t{2} * shard.count();
  for (size_t i = 0; i + 1 < boundaries.size(); ++i) {
    const int64_t length = boundaries[i + 1] - boundaries[i];
    if (length % parts != 0) {
      return InvalidArgument("shard.count is ", shard.count(),
                             ", so zigzag cuts each segment into ", parts,
                             " parts, but segment ", i, " has ", length,
                             " tokens; pad it to a multiple of ", parts);
    }
    const int64_t part = length / parts;
    take(boundaries[i] + part * shard.rank(), part);
    take(boundaries[i + 1] - part * (shard.rank() + 1), part);
  }
  return runs;
}

}  // namespace posenc
