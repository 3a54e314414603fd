#include "core/encodings/cache/spec_cache.h"

#include <utility>

#include "core/base/limits.h"
#include "core/base/status.h"

namespace posenc {
namespace {

constexpr size_t kMaxSpecs = 128;
constexpr size_t kMaxSpecBytes = 2 * kKiB;

bool MayBeRemembered(const v1::EncodingSpec& spec) {
  return !spec.has_learned() && spec.ByteSizeLong() <= kMaxSpecBytes;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CheckedSpec>> SpecCache::Check(
    const v1::EncodingSpec& spec) {
  if (std::shared_ptr<const CheckedSpec> known = Find(spec)) return known;
  POSENC_ASSIGN_OR_RETURN(CheckedSpec checked,
                          CheckedSpec::Create(spec, store_));
  auto shared = std::make_shared<const CheckedSpec>(std::move(checked));
  if (MayBeRemembered(spec)) {
    const std::lock_guard lock(mutex_);
    // Those that are in use come back at the price of one check each.
    if (specs_.size() == kMaxSpecs) specs_.clear();
    specs_.emplace(spec.SerializeAsString(), shared);
  }
  return shared;
}

std::shared_ptr<const CheckedSpec> SpecCache::Find(
    const v1::EncodingSpec& spec) const {
  if (!MayBeRemembered(spec)) return nullptr;
  const std::string key = spec.SerializeAsString();
  const std::lock_guard lock(mutex_);
  const auto found = specs_.find(key);
  return found == specs_.end() ? nullptr : found->second;
}

}  // namespace posenc
