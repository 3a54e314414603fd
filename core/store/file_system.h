// Every file-system call that a store in a directory makes, so that tests can
// inject a failure into each.

#ifndef POSENC_CORE_STORE_FILE_SYSTEM_H_
#define POSENC_CORE_STORE_FILE_SYSTEM_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/tensor/bytes.h"

namespace posenc {

// Thread-safe. Errors name the path; a missing one is kNotFound.
class FileSystem {
 public:
  struct FileStat {
    int64_t size = 0;
    absl::Time modified;
  };

  // An open file. It stays readable after its name is removed or replaced.
  class Handle {
   public:
    virtual ~Handle() = default;

    virtual absl::StatusOr<FileStat> Stat() const = 0;
    virtual absl::Status ReadAt(int64_t offset, MutableByteSpan out) const = 0;
    virtual absl::Status WriteAt(int64_t offset, ByteSpan bytes) = 0;
    virtual absl::Status Sync() = 0;

    // Whether the handle that created the file is open, in any process.
    virtual absl::StatusOr<bool> HasWriter() const = 0;
  };

  // The real file system.
  static FileSystem& Real();

  virtual ~FileSystem() = default;

  // Opens a file for reading.
  virtual absl::StatusOr<std::unique_ptr<Handle>> Open(
      const std::string& path) = 0;

  // Makes a new file, to write and read.
  virtual absl::StatusOr<std::unique_ptr<Handle>> Create(
      const std::string& path) = 0;

  // Makes a hard link. Fails with kAlreadyExists if `to` exists.
  virtual absl::Status Link(const std::string& from, const std::string& to) = 0;

  // Moves a file, replacing what is at `to` in one step.
  virtual absl::Status Rename(const std::string& from,
                              const std::string& to) = 0;

  virtual absl::Status Remove(const std::string& path) = 0;

  // Succeeds if it exists already.
  virtual absl::Status MakeDirectory(const std::string& path) = 0;

  // Makes the changes to a directory's names durable.
  virtual absl::Status SyncDirectory(const std::string& path) = 0;

  // The names in a directory, in any order.
  virtual absl::StatusOr<std::vector<std::string>> List(
      const std::string& path) = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_FILE_SYSTEM_H_
