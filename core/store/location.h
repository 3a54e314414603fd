// Where a store is: a directory, or s3://BUCKET/PREFIX.

#ifndef POSENC_CORE_STORE_LOCATION_H_
#define POSENC_CORE_STORE_LOCATION_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/file_system.h"
#include "core/store/storage.h"

namespace posenc {

struct StorageOptions {
  // For a directory. It must outlive the storage.
  FileSystem* files = &FileSystem::Real();

  // For a bucket.
  RequestObserver observer;
};

// Touches neither the disk nor the network. Fails if `location` is empty or
// malformed, or is a bucket and this build has no AWS SDK.
absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(
    const std::string& location, const StorageOptions& options = {});

}  // namespace posenc

#endif  // POSENC_CORE_STORE_LOCATION_H_
