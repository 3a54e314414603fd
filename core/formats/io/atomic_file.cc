#include "core/formats/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>
#include <tuple>

#include "absl/memory/memory.h"
#include "absl/strings/str_format.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file_error.h"

namespace posenc {
namespace {

using ExistingFile = std::optional<struct stat>;

// The file that writing to `path` would replace. Fails if it may not be
// replaced.
absl::StatusOr<ExistingFile> FindReplaced(int directory,
                                          const std::string& path,
                                          absl::string_view name) {
  struct stat info;
  if (fstatat(directory, path.c_str(), &info, 0) != 0) {
    if (errno == ENOENT && !path.empty()) return ExistingFile();
    return FileError(errno, "write", name);
  }
  if (S_ISDIR(info.st_mode)) return FileError(EISDIR, "write", name);
  if (!S_ISREG(info.st_mode)) {
    return InvalidArgument("cannot write ", name,
                           ": it is a device, pipe or socket; name a file");
  }
  // A rename would get past the file's write protection.
  if (faccessat(directory, path.c_str(), W_OK, AT_EACCESS) != 0) {
    return FileError(errno, "write", name);
  }
  return ExistingFile(info);
}

// Unlike canonical(), this also follows a link to a file not yet written.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in the kernel.
  for (int i = 0; i < kMaxLinks; ++i) {
    std::error_code not_a_link;
    const auto target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// Leaves out the target's name, which may already be as long as a name can be.
std::string NewStagedName() {
  std::random_device random;
  return absl::StrFormat(".posenc-%08x%08x.tmp", random(), random());
}

std::string DescriptorPath(int descriptor) {
  return absl::StrCat("/proc/self/fd/", descriptor);
}

// A file that Link() can name later, or -1.
int OpenUnnamed(const File& directory, mode_t mode) {
  const int descriptor = openat(directory.descriptor(), ".",
                                O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor >= 0 &&
      access(DescriptorPath(descriptor).c_str(), F_OK) != 0) {
    close(descriptor);
    return -1;
  }
  return descriptor;
}

bool Link(const File& unnamed, const File& directory, const std::string& name) {
  return linkat(AT_FDCWD, DescriptorPath(unnamed.descriptor()).c_str(),
                directory.descriptor(), name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// Copies as much as the user and the file system permit.
void CopyOwnerAndMode(const struct stat& from, const File& to) {
  if (fchown(to.descriptor(), from.st_uid, from.st_gid) != 0) {
    std::ignore = fchown(to.descriptor(), -1, from.st_gid);
  }
  fchmod(to.descriptor(), from.st_mode & ACCESSPERMS);
}

// Makes a new directory entry survive a power cut. A failure is not reported:
// the file is in place by now, and some directories cannot be opened or
// flushed.
void FlushDirectory(const File& directory) {
  const File readable(openat(directory.descriptor(), ".", O_RDONLY | O_CLOEXEC),
                      directory.name());
  if (readable.descriptor() >= 0) fsync(readable.descriptor());
}

}  // namespace

bool NameSameFile(const std::string& first, const std::string& second) {
  std::error_code missing;
  if (std::filesystem::equivalent(first, second, missing)) return true;
  const std::filesystem::path one = "." / FollowLinks(first);
  const std::filesystem::path other = "." / FollowLinks(second);
  return one.filename() == other.filename() &&
         std::filesystem::equivalent(one.parent_path(), other.parent_path(),
                                     missing);
}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(
    const std::string& path, Staging staging) {
  POSENC_RETURN_IF_ERROR(CheckNotUrl(path));
  const std::string name = Quote(path);
  POSENC_ASSIGN_OR_RETURN(const ExistingFile replaced,
                          FindReplaced(AT_FDCWD, path, name));
  const std::filesystem::path target = FollowLinks(path);
  const std::string parent =
      target.has_parent_path() ? target.parent_path().string() : ".";
  const int parent_descriptor =
      open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (parent_descriptor < 0) {
    if (errno != ENOENT) return FileError(errno, "write", name);
    return absl::NotFoundError(
        absl::StrCat("cannot write ", name, ": the directory ", Quote(parent),
                     " does not exist; create it first"));
  }
  File directory(parent_descriptor, Quote(parent));

  const mode_t mode = replaced ? replaced->st_mode & ACCESSPERMS : DEFFILEMODE;
  int descriptor =
      staging == Staging::kUnnamed ? OpenUnnamed(directory, mode) : -1;
  std::string staged_name;
  if (descriptor < 0) {
    staged_name = NewStagedName();
    descriptor = openat(directory.descriptor(), staged_name.c_str(),
                        O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) return FileError(errno, "write", name);
  }
  return absl::WrapUnique(new AtomicFile(std::move(directory),
                                         target.filename(),
                                         File(descriptor, name), staged_name));
}

AtomicFile::~AtomicFile() {
  if (!staged_name_.empty()) {
    unlinkat(directory_.descriptor(), staged_name_.c_str(), 0);
  }
}

absl::Status AtomicFile::Append(ByteSpan bytes) {
  POSENC_RETURN_IF_ERROR(status_);
  status_ = file_.WriteAt(size_, bytes);
  size_ += bytes.size();
  return status_;
}

absl::Status AtomicFile::Commit() {
  POSENC_RETURN_IF_ERROR(status_);
  status_ = Publish();
  POSENC_RETURN_IF_ERROR(status_);
  FlushDirectory(directory_);
  status_ = absl::FailedPreconditionError(
      absl::StrCat(file_.name(), " is already committed"));
  return absl::OkStatus();
}

absl::Status AtomicFile::Publish() {
  const int directory = directory_.descriptor();
  const auto failure = [&] { return FileError(errno, "write", file_.name()); };
  POSENC_ASSIGN_OR_RETURN(const ExistingFile replaced,
                          FindReplaced(directory, target_name_, file_.name()));
  if (replaced) CopyOwnerAndMode(*replaced, file_);
  if (fsync(file_.descriptor()) != 0) return failure();

  if (staged_name_.empty()) {
    // A link never replaces a file. That takes a rename, and so a name.
    if (Link(file_, directory_, target_name_)) return absl::OkStatus();
    staged_name_ = NewStagedName();
    if (!Link(file_, directory_, staged_name_)) return failure();
  }
  if (renameat(directory, staged_name_.c_str(), directory,
               target_name_.c_str()) != 0) {
    return failure();
  }
  staged_name_.clear();
  return absl::OkStatus();
}

}  // namespace posenc
