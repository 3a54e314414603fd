// Reading an object.

#ifndef POSENC_CORE_STORE_S3_DOWNLOAD_H_
#define POSENC_CORE_STORE_S3_DOWNLOAD_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/s3/connection.h"
#include "core/store/storage.h"
#include "core/tensor/shared_bytes.h"

namespace posenc {

// `key` includes the prefix. One request gets the object's size and its first
// bytes, and every later one insists on the same object.
absl::StatusOr<std::shared_ptr<const Storage::File>> OpenObject(
    S3Connection& connection, const std::string& key);

// A file that is all in memory.
std::shared_ptr<const Storage::File> FileOfBytes(S3Connection& connection,
                                                 const SharedBytes& bytes);

// The value of a Range header.
std::string ByteRange(int64_t start, int64_t end);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_S3_DOWNLOAD_H_
