#ifndef POSENC_CORE_ENCODINGS_CACHE_TABLE_CACHE_H_
#define POSENC_CORE_ENCODINGS_CACHE_TABLE_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/encodings/cache/shared_cache.h"
#include "core/encodings/cache/spec_cache.h"
#include "core/encodings/checked_spec.h"
#include "core/tensor/chunk.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// The plans and blocks of every table, under one byte budget. Thread-safe: a
// caller that misses builds on its own thread, and others wait for that build.
// Jobs read rows through a Table.
class TableCache {
 public:
  // `store` holds the learned tables, and must outlive the cache.
  explicit TableCache(int64_t capacity_bytes, const Store* store = nullptr)
      : cache_(capacity_bytes), specs_(store), store_(store) {}

  // For CheckedSpec::Create(). Null if there is none.
  const Store* store() const { return store_; }

  SpecCache& specs() { return specs_; }

  absl::StatusOr<std::shared_ptr<const Encoding>> GetPlan(
      const CheckedSpec& spec);

  // The block stays cached, and counted, while any slice of its bytes is alive.
  absl::StatusOr<CheckedBytes> GetBlock(
      const std::string& key, Access access,
      absl::FunctionRef<absl::StatusOr<CheckedBytes>()> build);

  // The same two, if they are there already. These neither build nor wait.
  std::shared_ptr<const Encoding> FindPlan(const CheckedSpec& spec);
  std::optional<CheckedBytes> FindBlock(const std::string& key, Access access);

  // How a call that reads this many bytes of one table should be treated.
  Access AccessFor(int64_t bytes) const {
    return bytes > cache_.capacity_bytes() ? Access::kScan : Access::kUsual;
  }

  v1::CacheInfo Info() const;

 private:
  SharedCache cache_;
  SpecCache specs_;
  const Store* store_;
  std::atomic<int64_t> block_hits_ = 0;
  std::atomic<int64_t> blocks_built_ = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CACHE_TABLE_CACHE_H_
