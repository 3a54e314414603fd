#include "core/formats/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "core/base/limits.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file_error.h"
#include "core/formats/io/scratch_in_memory.h"

namespace posenc {
namespace {

// The capacity of a pipe.
constexpr int64_t kPieceBytes = 64 * kKiB;

constexpr int64_t kMaxScratchInMemory = 32 * kMiB;

absl::Status TooLarge(const std::string& name, int64_t max_bytes) {
  return InvalidArgument(name, " is larger than the limit of ",
                         FormatBytes(max_bytes),
                         "; check that it is the right file");
}

bool HasType(int descriptor, mode_t type) {
  struct stat info;
  return fstat(descriptor, &info) == 0 && (info.st_mode & S_IFMT) == type;
}

}  // namespace

absl::StatusOr<File> File::Open(const std::string& path) {
  POSENC_RETURN_IF_ERROR(CheckNotUrl(path));
  std::string name = Quote(path);
  int descriptor =
      TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  // Standard input cannot be opened again if it is a socket, as under Node.js,
  // or another user's pipe, as under sudo.
  if (descriptor < 0 && path == "/dev/stdin") {
    descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  }
  if (descriptor < 0) return FileError(errno, "read", name);
  File file(descriptor, std::move(name));
  if (HasType(descriptor, S_IFDIR)) {
    return FileError(EISDIR, "read", file.name());
  }
  return file;
}

absl::StatusOr<File> File::CreateScratch(const std::string& original,
                                         int64_t max_bytes) {
  if (max_bytes <= kMaxScratchInMemory || ScratchInMemory::IsOn()) {
    const int descriptor = memfd_create("posenc", MFD_CLOEXEC);
    if (descriptor >= 0) return File(descriptor, original);
  }
  POSENC_RETURN_IF_ERROR(CheckVariableIsNotUrl("TMPDIR"));
  const char* const chosen = std::getenv("TMPDIR");
  const std::string directory =
      chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = absl::StrCat("a temporary copy of ", original, " in ",
                                  Quote(directory), " (set by TMPDIR)");
  int descriptor =
      open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    std::string path = directory + "/posenc-XXXXXX";
    descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) return FileError(errno, "write", name);
    unlink(path.c_str());
  }
  return File(descriptor, std::move(name));
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<int64_t> File::Size() const {
  struct stat info;
  if (fstat(descriptor_, &info) != 0) return FileError(errno, "read", name_);
  return info.st_size;
}

absl::StatusOr<int64_t> File::Read(MutableByteSpan out) {
  size_t filled = 0;
  while (filled < out.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        read(descriptor_, out.data() + filled, out.size() - filled));
    if (count < 0) return FileError(errno, "read", name_);
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

absl::Status File::ReadAt(int64_t offset, MutableByteSpan out) const {
  while (!out.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, out.data(), out.size(), offset));
    if (count < 0) return FileError(errno, "read", name_);
    if (count == 0) {
      return absl::DataLossError(absl::StrCat(
          name_, " shrank while it was being read, and has no byte ", offset,
          "; try again when nothing else is writing to it"));
    }
    offset += count;
    out.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status File::WriteAt(int64_t offset, ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data(), bytes.size(), offset));
    if (count < 0) return FileError(errno, "write", name_);
    offset += count;
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<File> File::MakeSeekable(ByteSpan already_read,
                                        int64_t max_bytes) && {
  if (HasType(descriptor_, S_IFREG)) return std::move(*this);
  POSENC_ASSIGN_OR_RETURN(File copy, CreateScratch(name_));
  POSENC_RETURN_IF_ERROR(copy.WriteAt(0, already_read));
  std::vector<std::byte> piece(kPieceBytes);
  for (int64_t size = already_read.size();; size += kPieceBytes) {
    POSENC_ASSIGN_OR_RETURN(const int64_t count, Read(AsMutableBytes(piece)));
    if (size + count > max_bytes) return TooLarge(name_, max_bytes);
    POSENC_RETURN_IF_ERROR(copy.WriteAt(size, AsBytes(piece).first(count)));
    if (count < kPieceBytes) break;
  }
  copy.name_ = name_;
  return copy;
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          int64_t max_bytes) {
  POSENC_ASSIGN_OR_RETURN(File file, File::Open(path));
  POSENC_ASSIGN_OR_RETURN(const int64_t known_size, file.Size());
  std::string content;
  std::string piece(kPieceBytes, '\0');
  while (known_size <= max_bytes) {
    POSENC_ASSIGN_OR_RETURN(const int64_t count,
                            file.Read(AsMutableBytes(piece)));
    content.append(piece, 0, count);
    if (std::ssize(content) > max_bytes) break;
    if (count < kPieceBytes) return content;
  }
  return TooLarge(file.name(), max_bytes);
}

}  // namespace posenc
