#ifndef POSENC_CORE_STORE_STAGING_H_
#define POSENC_CORE_STORE_STAGING_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/store/file_system.h"

namespace posenc {

// A file that is being written. The destructor removes it from the staging
// directory.
class StagedFile {
 public:
  StagedFile(FileSystem& files, std::string path,
             std::shared_ptr<FileSystem::Handle> handle)
      : files_(files), path_(std::move(path)), handle_(std::move(handle)) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { files_.Remove(path_).IgnoreError(); }

  const std::string& path() const { return path_; }
  const std::shared_ptr<FileSystem::Handle>& handle() const { return handle_; }

 private:
  FileSystem& files_;
  std::string path_;
  std::shared_ptr<FileSystem::Handle> handle_;
};

// The directory in which files are written before they are published.
// Thread-safe.
class Staging {
 public:
  Staging(std::string directory, FileSystem& files)
      : directory_(std::move(directory)), files_(files) {}

  const std::string& directory() const { return directory_; }

  absl::StatusOr<std::unique_ptr<StagedFile>> NewFile() const;

  // A file with this content, flushed to the disk.
  absl::StatusOr<std::unique_ptr<StagedFile>> NewFile(
      const std::string& content) const;

  // A hard link to the file at `path`. It has no handle.
  absl::StatusOr<std::unique_ptr<StagedFile>> NewLink(
      const std::string& path) const;

  // Removes, as far as it can, the files whose writers have died.
  void RemoveAbandonedFiles() const;

 private:
  std::string NewPath() const;
  bool IsAbandoned(const std::string& name) const;

  std::string directory_;
  FileSystem& files_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_STAGING_H_
