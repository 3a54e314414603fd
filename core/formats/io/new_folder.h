#ifndef POSENC_CORE_FORMATS_IO_NEW_FOLDER_H_
#define POSENC_CORE_FORMATS_IO_NEW_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/formats/io/file.h"

namespace posenc {

// An output folder that appears whole or not at all. Until Commit(), its files
// wait in a hidden folder beside it, which goes when this does.
class NewFolder {
 public:
  // Asked between pieces of work. Once it is true, they fail with kCancelled.
  using ShouldStop = std::function<bool()>;

  // Fails if anything is at `path`, or if its parent cannot be written to.
  static absl::StatusOr<std::unique_ptr<NewFolder>> Create(
      const std::filesystem::path& path, ShouldStop should_stop);

  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  const std::filesystem::path& path() const { return path_; }
  absl::Status CheckStop() const;

  // An empty file. `name` is relative, and may have folders.
  absl::StatusOr<File> AddFile(const std::filesystem::path& name) const;

  // A copy of `source`. It shares the disk's blocks if the file system can.
  absl::Status AddCopy(const std::filesystem::path& name,
                       const std::filesystem::path& source) const;

  // Copies bytes to the end of `to`, which is at `at`. Holes stay holes.
  absl::Status CopyBytes(const File& from, int64_t offset, int64_t size,
                         File& to, int64_t at) const;

  // Flushes the files to the disk, and gives the folder its name.
  absl::Status Commit();

 private:
  NewFolder(std::filesystem::path path, std::filesystem::path hidden,
            ShouldStop should_stop);

  std::filesystem::path path_;
  std::filesystem::path hidden_;
  ShouldStop should_stop_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_NEW_FOLDER_H_
