#include "core/encodings/cache/table_cache.h"

#include <utility>

#include "core/base/status.h"

namespace posenc {
namespace {

CheckedBytes BlockOf(std::shared_ptr<const void> handle) {
  const auto& block = *static_cast<const CheckedBytes*>(handle.get());
  return {{std::move(handle), block.bytes.span()}, block.checksum};
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Encoding>> TableCache::GetPlan(
    const CheckedSpec& spec) {
  // Such a plan is only an open file, which should close when the call ends.
  if (spec.signature().is_stored) return spec.Plan();
  const auto build = [&]() -> absl::StatusOr<SharedCache::Built> {
    POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const Encoding> plan, spec.Plan());
    return SharedCache::Built{plan, plan->bytes()};
  };
  POSENC_ASSIGN_OR_RETURN(
      const std::shared_ptr<const void> handle,
      cache_.GetOrBuild(spec.fingerprint(), Access::kUsual, build));
  return std::static_pointer_cast<const Encoding>(handle);
}

absl::StatusOr<CheckedBytes> TableCache::GetBlock(
    const std::string& key, Access access,
    absl::FunctionRef<absl::StatusOr<CheckedBytes>()> build) {
  bool missed = false;
  const auto build_entry = [&]() -> absl::StatusOr<SharedCache::Built> {
    missed = true;
    POSENC_ASSIGN_OR_RETURN(const CheckedBytes block, build());
    return SharedCache::Built{std::make_shared<CheckedBytes>(block),
                              block.bytes.size()};
  };
  POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const void> handle,
                          cache_.GetOrBuild(key, access, build_entry));
  ++(missed ? blocks_built_ : block_hits_);
  return BlockOf(std::move(handle));
}

std::shared_ptr<const Encoding> TableCache::FindPlan(const CheckedSpec& spec) {
  return std::static_pointer_cast<const Encoding>(
      cache_.Find(spec.fingerprint(), Access::kUsual));
}

std::optional<CheckedBytes> TableCache::FindBlock(const std::string& key,
                                                  Access access) {
  std::shared_ptr<const void> handle = cache_.Find(key, access);
  if (handle == nullptr) return std::nullopt;
  ++block_hits_;
  return BlockOf(std::move(handle));
}

v1::CacheInfo TableCache::Info() const {
  v1::CacheInfo info;
  info.set_capacity_bytes(cache_.capacity_bytes());
  info.set_resident_bytes(cache_.resident_bytes());
  info.set_block_hits(block_hits_);
  info.set_blocks_built(blocks_built_);
  return info;
}

}  // namespace posenc
