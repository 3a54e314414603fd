#ifndef POSENC_CORE_ENCODINGS_CACHE_TABLE_H_
#define POSENC_CORE_ENCODINGS_CACHE_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "core/encodings/cache/table_cache.h"
#include "core/encodings/checked_spec.h"
#include "core/tensor/chunk.h"

namespace posenc {

// As many bytes as take only microseconds to copy or checksum.
inline constexpr int64_t kMaxBytesAtOnce = 64 * kKiB;

// Rows that lie anywhere in memory.
struct GatheredRows {
  std::vector<const std::byte*> rows;
  std::vector<SharedBytes> owners;  // Keep the rows alive.
};

// The rows of one spec in one dtype. Integer positions fall into fixed blocks
// of about a chunk, which are built on demand and shared through the cache; the
// others are computed from the cached plan.
//
// Thread-safe. Every position must lie in the spec's domain.
class Table {
 public:
  // `cache` must outlive the table, and `dtype` come from spec.ChooseDtype().
  static absl::StatusOr<Table> Open(TableCache& cache, const CheckedSpec& spec,
                                    v1::Dtype dtype);

  // The rows from position `first` on, to the end of its block and at most
  // `max_rows`. Nothing is copied.
  absl::StatusOr<CheckedBytes> ReadRange(int64_t first, int64_t max_rows,
                                         Access access) const;

  // The same two, for a thread that must not be kept. They give nothing if that
  // would take building, waiting or a long checksum.
  static std::optional<Table> OpenAtOnce(TableCache& cache,
                                         const CheckedSpec& spec,
                                         v1::Dtype dtype);
  std::optional<CheckedBytes> ReadRangeAtOnce(int64_t first, int64_t max_rows,
                                              Access access) const;

  // How many rows ReadRange() gives.
  int64_t RowsInRange(int64_t first, int64_t max_rows) const;

  // The rows of any positions: computed afresh, or for a stored table that the
  // cache can hold, copied from its blocks.
  absl::StatusOr<SharedBytes> Compute(const PositionList& positions) const;

  // The row of each position: in cached blocks if a few blocks of a computed
  // table hold them all, and otherwise from Compute().
  absl::StatusOr<GatheredRows> Gather(const PositionList& positions,
                                      Access access) const;

  int64_t row_bytes() const { return row_bytes_; }

  // What it holds past two chunks: the plan of a very wide table.
  int64_t extra_bytes() const;

 private:
  struct Block {
    int64_t first;
    CheckedBytes rows;
  };

  Table(TableCache& cache, const CheckedSpec& spec, v1::Dtype dtype,
        std::shared_ptr<const Encoding> plan);

  int64_t BlockNumber(int64_t position) const;
  int64_t BlockStart(int64_t number) const;
  int64_t BlockEnd(int64_t number) const;
  std::string BlockKey(int64_t number) const;
  CheckedBytes RowsOf(Block block, int64_t first, int64_t count) const;
  absl::StatusOr<Block> GetBlock(int64_t number, Access access) const;

  absl::StatusOr<std::optional<CheckedBytes>> FindOrLoadOnce(
      int64_t number) const;
  absl::Status CopyFromBlocks(const PositionList& positions,
                              std::byte* out) const;

  // The blocks that hold all of `positions`, or none if that is not worthwhile.
  std::vector<int64_t> BlocksToGatherFrom(const PositionList& positions) const;

  TableCache* cache_;
  std::shared_ptr<const Encoding> plan_;
  std::string key_prefix_;
  PositionDomain domain_;
  v1::Dtype dtype_;
  int64_t row_bytes_;
  int64_t block_rows_;
  bool is_stored_;
  bool is_remote_;  // Stored in a bucket.

  // For each block. Null unless the table is stored and the cache can hold it.
  std::shared_ptr<std::vector<std::atomic<bool>>> was_loaded_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CACHE_TABLE_H_
