#include "core/store/file_system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/io/file_error.h"

namespace posenc {
namespace {

absl::Status Check(int result, absl::string_view verb,
                   const std::string& path) {
  if (result == 0) return absl::OkStatus();
  const int error = errno;
  return FileError(error, verb, Quote(path));
}

absl::StatusOr<File> OpenWith(int flags, absl::string_view verb,
                              const std::string& path) {
  const int descriptor =
      TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666));
  POSENC_RETURN_IF_ERROR(Check(descriptor < 0 ? -1 : 0, verb, path));
  return File(descriptor, Quote(path));
}

// A writer holds an exclusive flock(), which the kernel drops when it dies.
class RealHandle : public FileSystem::Handle {
 public:
  explicit RealHandle(File file) : file_(std::move(file)) {}

  absl::StatusOr<FileSystem::FileStat> Stat() const override {
    struct stat file_stat;
    if (fstat(file_.descriptor(), &file_stat) != 0) {
      return FileError(errno, "read", file_.name());
    }
    return FileSystem::FileStat{file_stat.st_size,
                                absl::FromTimeT(file_stat.st_mtime)};
  }

  absl::Status ReadAt(int64_t offset, MutableByteSpan out) const override {
    return file_.ReadAt(offset, out);
  }

  absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
    return file_.WriteAt(offset, bytes);
  }

  absl::Status Sync() override {
    if (fsync(file_.descriptor()) == 0) return absl::OkStatus();
    return FileError(errno, "write", file_.name());
  }

  absl::StatusOr<bool> HasWriter() const override {
    if (flock(file_.descriptor(), LOCK_SH | LOCK_NB) == 0) return false;
    if (errno == EWOULDBLOCK) return true;
    return FileError(errno, "lock", file_.name());
  }

 private:
  File file_;
};

class RealFileSystem : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<Handle>> Open(
      const std::string& path) override {
    POSENC_ASSIGN_OR_RETURN(File file, OpenWith(O_RDONLY, "read", path));
    return std::make_unique<RealHandle>(std::move(file));
  }

  absl::StatusOr<std::unique_ptr<Handle>> Create(
      const std::string& path) override {
    POSENC_ASSIGN_OR_RETURN(File file,
                            OpenWith(O_RDWR | O_CREAT | O_EXCL, "write", path));
    // On a volume without locks this fails, and so does HasWriter().
    TEMP_FAILURE_RETRY(flock(file.descriptor(), LOCK_EX));
    return std::make_unique<RealHandle>(std::move(file));
  }

  absl::Status Link(const std::string& from, const std::string& to) override {
    const int result = link(from.c_str(), to.c_str());
    if (result != 0 && errno == EEXIST) {
      return absl::AlreadyExistsError(Quote(to) + " exists");
    }
    if (result != 0 &&
        (errno == EPERM || errno == ENOTSUP || errno == ENOSYS)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot make the hard link ", Quote(to),
          "; keep the store on a volume that has them, such as ext4 or NFS"));
    }
    return Check(result, "write", to);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return Check(std::rename(from.c_str(), to.c_str()), "replace", to);
  }

  absl::Status Remove(const std::string& path) override {
    return Check(unlink(path.c_str()), "remove", path);
  }

  absl::Status MakeDirectory(const std::string& path) override {
    const bool exists = mkdir(path.c_str(), 0777) == 0 || errno == EEXIST;
    return Check(exists ? 0 : -1, "make the directory", path);
  }

  absl::Status SyncDirectory(const std::string& path) override {
    POSENC_ASSIGN_OR_RETURN(const File directory,
                            OpenWith(O_RDONLY | O_DIRECTORY, "flush", path));
    // EINVAL comes from a file system whose directories need no flush.
    const bool flushed = fsync(directory.descriptor()) == 0 || errno == EINVAL;
    return Check(flushed ? 0 : -1, "flush", path);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end;
         !error && entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return FileError(error.value(), "list", Quote(path));
    return names;
  }
};

}  // namespace

FileSystem& FileSystem::Real() {
  static auto* const files = new RealFileSystem;
  return *files;
}

}  // namespace posenc
