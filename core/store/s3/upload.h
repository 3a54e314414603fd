// Writing an object.

#ifndef POSENC_CORE_STORE_S3_UPLOAD_H_
#define POSENC_CORE_STORE_S3_UPLOAD_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/s3/connection.h"
#include "core/store/storage.h"

namespace posenc {

// A small file waits in memory for its key. A large one is uploaded to
// staging/, and the service copies it from there, so a publisher that loses its
// number to another sends nothing twice.
absl::StatusOr<std::unique_ptr<Storage::NewFile>> StageObject(
    S3Connection& connection, int64_t size);

// Writes an object, whether or not `key` exists. It includes the prefix.
absl::Status ReplaceObject(S3Connection& connection, const std::string& key,
                           const std::string& content);

// Whether the service refuses to replace an object when asked not to. Some
// ignore If-None-Match, on one kind of upload or on both.
absl::StatusOr<bool> HonoursConditions(S3Connection& connection);

// Starts to remove the staged objects and the unfinished uploads that are so
// old that their writers must be dead.
void RemoveAbandonedUploads(S3Connection& connection);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_S3_UPLOAD_H_
