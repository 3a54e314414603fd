#ifndef POSENC_CORE_ENCODINGS_CACHE_SPEC_CACHE_H_
#define POSENC_CORE_ENCODINGS_CACHE_SPEC_CACHE_H_

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "core/encodings/checked_spec.h"

namespace posenc {

// Remembers recent specs, so that a repeated one is not checked and
// fingerprinted again. It holds a few MiB at most. Thread-safe.
//
// A learned spec is never remembered, since its meaning changes with the store.
class SpecCache {
 public:
  // `store` is for CheckedSpec::Create(), and must outlive the cache.
  explicit SpecCache(const Store* store) : store_(store) {}

  absl::StatusOr<std::shared_ptr<const CheckedSpec>> Check(
      const v1::EncodingSpec& spec);

  // Null unless `spec` is remembered.
  std::shared_ptr<const CheckedSpec> Find(const v1::EncodingSpec& spec) const;

 private:
  const Store* const store_;

  mutable std::mutex mutex_;  // Guards specs_, whose keys are serialised specs.
  std::unordered_map<std::string, std::shared_ptr<const CheckedSpec>> specs_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CACHE_SPEC_CACHE_H_
