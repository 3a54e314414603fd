#ifndef POSENC_CORE_STORE_S3_BUCKET_H_
#define POSENC_CORE_STORE_S3_BUCKET_H_

#include <memory>
#include <string>

#include "core/store/storage.h"

namespace posenc {

struct BucketPath {
  std::string url() const {
    const std::string url = "s3://" + bucket + "/" + prefix;
    return url.substr(0, url.size() - 1);
  }

  std::string bucket;
  std::string prefix;  // Empty, or it ends with a slash.
};

// Storage in an S3 bucket. The AWS SDK finds the endpoint, the region and the
// credentials, at the first request. `observer` may be empty.
//
// Only a build with POSENC_HAVE_S3 defines it.
std::unique_ptr<Storage> NewBucket(const BucketPath& path,
                                   const RequestObserver& observer);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_S3_BUCKET_H_
