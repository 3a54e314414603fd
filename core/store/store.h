#ifndef POSENC_CORE_STORE_STORE_H_
#define POSENC_CORE_STORE_STORE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/store/file_system.h"
#include "core/store/staging.h"
#include "core/store/stored_version.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// A directory of tables. Thread-safe, and any number of processes may share the
// directory: nothing about it is remembered between calls. It is made by the
// first Publication, and until then reads as empty.
class Store {
 public:
  // A store with an empty `directory` refuses every call. `files` must outlive
  // the store, and the versions that it opens.
  explicit Store(std::string directory, FileSystem& files = FileSystem::Real());

  // Opens a version. 0 means the latest.
  absl::StatusOr<std::shared_ptr<const StoredVersion>> Open(
      const std::string& name, int64_t version = 0) const;

  absl::StatusOr<v1::ListVersionsResponse> List(
      const v1::ListVersionsRequest& request) const;

  // Replaces a version, even a damaged one, with a tombstone.
  absl::Status Delete(const std::string& name, int64_t version);

  // Fails if there is no directory to use, or if its format is newer.
  absl::Status CheckFormat() const;

  // A server's startup check. Fails if the directory cannot be read or created,
  // or its file system has no hard links. Returns false if the volume is
  // read-only or full. It does not create the store.
  absl::StatusOr<bool> Probe();

 private:
  friend class Publication;

  // As CheckFormat(), and says whether the format's file is there.
  absl::StatusOr<bool> HasFormatFile() const;

  // Makes the store if there is none yet, and removes files that crashed
  // writers left.
  absl::Status PrepareToWrite();

  // Makes `file` a version. Fails with kAlreadyExists if the number is taken.
  absl::Status LinkAsVersion(const StagedFile& file, const std::string& name,
                             int64_t number);

  // Puts a new file at `path`, in one step.
  absl::Status Replace(const std::string& path, const std::string& content);
  absl::Status ReplaceOnFullDisk(const std::string& path,
                                 const std::string& tombstone);

  // Flushes the directories on the path to a table's versions.
  absl::Status SyncTable(const std::string& name);

  // Just `only`, or if that is empty, every table's name in order.
  absl::StatusOr<std::vector<std::string>> NamesToList(
      const std::string& only) const;

  // The numbers that a table has used, deleted ones too, in ascending order.
  absl::StatusOr<std::vector<int64_t>> Numbers(const std::string& name) const;

  // May return a tombstone.
  absl::StatusOr<std::shared_ptr<const StoredVersion>> OpenFile(
      const std::string& name, int64_t number) const;

  // The highest of `numbers` that is not deleted, or null.
  absl::StatusOr<std::shared_ptr<const StoredVersion>> Latest(
      const std::string& name, const std::vector<int64_t>& numbers) const;

  std::string TablesPath() const;
  std::string TablePath(const std::string& name) const;
  std::string VersionPath(const std::string& name, int64_t number) const;

  const std::string directory_;
  FileSystem& files_;
  Staging staging_;
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_STORE_H_
