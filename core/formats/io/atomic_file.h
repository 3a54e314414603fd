#ifndef POSENC_CORE_FORMATS_IO_ATOMIC_FILE_H_
#define POSENC_CORE_FORMATS_IO_ATOMIC_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/formats/io/file.h"

namespace posenc {

// Whether two paths lead to one file, by any spelling or link. It need not
// exist yet.
bool NameSameFile(const std::string& first, const std::string& second);

// An output file that appears whole or not at all. Until Commit() succeeds,
// what is at the path stays as it was, and whoever has that open can go on
// reading it afterwards. One thread at a time may call it.
//
// A new file's mode follows the umask, and a replaced file keeps its own. A
// symbolic link stays, and the file that it points to is written.
class AtomicFile {
 public:
  // Where the bytes wait for Commit().
  enum class Staging {
    // In a file with no name, which not even a killed process leaves behind.
    // Falls back to kNamed on a file system that has none.
    kUnnamed,
    // In a hidden file beside the target.
    kNamed,
  };

  // Fails if the directory is missing or not writable, or if `path` is anything
  // but absent or a writable, regular file.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(
      const std::string& path, Staging staging = Staging::kUnnamed);

  ~AtomicFile();

  // After one failure, every later call fails in the same way.
  absl::Status Append(ByteSpan bytes);

  // Flushes the bytes to the disk and gives them the path. Call it once.
  absl::Status Commit();

 private:
  AtomicFile(File directory, std::string target_name, File file,
             std::string staged_name)
      : directory_(std::move(directory)),
        target_name_(std::move(target_name)),
        file_(std::move(file)),
        staged_name_(std::move(staged_name)) {}

  absl::Status Publish();

  File directory_;
  std::string target_name_;
  File file_;
  std::string staged_name_;  // What to remove from `directory_`, if anything.
  int64_t size_ = 0;
  absl::Status status_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_ATOMIC_FILE_H_
