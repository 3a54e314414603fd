#include "core/formats/io/new_folder.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file_error.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kCopyBytes = 4 * kMiB;
// The hidden folder is private. The one inside it has the usual mode.
constexpr char kInner[] = "folder";

absl::Status CheckAbsent(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat(
      Quote(path.string()), " exists; remove it, or choose another name"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<NewFolder>> NewFolder::Create(
    const fs::path& path, ShouldStop should_stop) {
  const fs::path target = path.has_filename() ? path : path.parent_path();
  if (target.empty()) {
    return InvalidArgument("the output folder has no name; give one");
  }
  POSENC_RETURN_IF_ERROR(CheckAbsent(target));
  std::string hidden = target.parent_path() / ".posenc-XXXXXX";
  if (mkdtemp(hidden.data()) == nullptr) {
    return FileError(errno, "write", Quote(target.string()));
  }
  return std::unique_ptr<NewFolder>(
      new NewFolder(target, hidden, std::move(should_stop)));
}

NewFolder::NewFolder(fs::path path, fs::path hidden, ShouldStop should_stop)
    : path_(std::move(path)),
      hidden_(std::move(hidden)),
      should_stop_(std::move(should_stop)) {}

NewFolder::~NewFolder() {
  std::error_code ignored;
  fs::remove_all(hidden_, ignored);
}

absl::Status NewFolder::CheckStop() const {
  if (!should_stop_()) return absl::OkStatus();
  return absl::CancelledError(
      absl::StrCat("interrupted; ", Quote(path_.string()), " was not written"));
}

absl::StatusOr<File> NewFolder::AddFile(const fs::path& name) const {
  POSENC_RETURN_IF_ERROR(CheckStop());
  const fs::path staged = hidden_ / kInner / name;
  const std::string shown = Quote((path_ / name).string());
  std::error_code ignored;
  fs::create_directories(staged.parent_path(), ignored);
  const int descriptor =
      open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return FileError(errno, "write", shown);
  return File(descriptor, shown);
}

absl::Status NewFolder::AddCopy(const fs::path& name,
                                const fs::path& source) const {
  POSENC_ASSIGN_OR_RETURN(const File from, File::Open(source));
  POSENC_ASSIGN_OR_RETURN(File to, AddFile(name));
  if (ioctl(to.descriptor(), FICLONE, from.descriptor()) == 0) {
    return absl::OkStatus();
  }
  POSENC_ASSIGN_OR_RETURN(const int64_t size, from.Size());
  return CopyBytes(from, 0, size, to, 0);
}

absl::Status NewFolder::CopyBytes(const File& from, int64_t offset,
                                  int64_t size, File& to, int64_t at) const {
  if (ftruncate(to.descriptor(), at + size) != 0) {
    return FileError(errno, "write", to.name());
  }
  std::string piece;
  for (int64_t done = 0; done < size; done += std::ssize(piece)) {
    POSENC_RETURN_IF_ERROR(CheckStop());
    const int64_t data = lseek(from.descriptor(), offset + done, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;  // The rest is a hole.
    done = std::clamp(data - offset, done, size);
    piece.resize(std::min(kCopyBytes, size - done));
    POSENC_RETURN_IF_ERROR(from.ReadAt(offset + done, AsMutableBytes(piece)));
    POSENC_RETURN_IF_ERROR(to.WriteAt(at + done, AsBytes(piece)));
  }
  return absl::OkStatus();
}

absl::Status NewFolder::Commit() {
  const fs::path inner = hidden_ / kInner;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(inner, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    const File file(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC),
                    Quote(path_.string()));
    if (fsync(file.descriptor()) != 0 && errno != EINVAL) {
      return FileError(errno, "write", file.name());
    }
    POSENC_RETURN_IF_ERROR(CheckStop());
  }
  POSENC_RETURN_IF_ERROR(CheckAbsent(path_));
  if (!error) fs::rename(inner, path_, error);
  return error ? FileError(error.value(), "write", Quote(path_.string()))
               : absl::OkStatus();
}

}  // namespace posenc
