#include "core/store/directory.h"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/staging.h"

namespace posenc {
namespace {

// Also makes any missing parent directories. Every level is flushed, because an
// attempt that failed may have made some of them.
absl::Status MakeDirectoryDurably(FileSystem& files,
                                  const std::filesystem::path& path) {
  std::filesystem::path above = path.is_absolute() ? "/" : ".";
  for (const std::filesystem::path& name : path.relative_path()) {
    POSENC_RETURN_IF_ERROR(files.MakeDirectory(above / name));
    // We may pass through a directory that we can neither open nor change.
    const absl::Status flushed = files.SyncDirectory(above);
    if (!absl::IsPermissionDenied(flushed)) POSENC_RETURN_IF_ERROR(flushed);
    above /= name;
  }
  return absl::OkStatus();
}

class LocalFile : public Storage::File, public Storage::Reader {
 public:
  LocalFile(std::shared_ptr<const FileSystem::Handle> handle, int64_t size)
      : handle_(std::move(handle)), size_(size) {}

  int64_t size() const override { return size_; }
  bool is_remote() const override { return false; }

  std::unique_ptr<Reader> NewReader() const override {
    return std::make_unique<LocalFile>(*this);
  }

  absl::Status ReadAt(int64_t offset, MutableByteSpan out) override {
    return handle_->ReadAt(offset, out);
  }

 private:
  std::shared_ptr<const FileSystem::Handle> handle_;
  int64_t size_;
};

// It is written and flushed under another name, and then linked to its key. A
// link never replaces a file.
class FileToLink : public Storage::NewFile {
 public:
  FileToLink(std::filesystem::path root, FileSystem& files,
             std::unique_ptr<StagedFile> staged, int64_t size)
      : root_(std::move(root)),
        files_(files),
        staged_(std::move(staged)),
        size_(size) {}

  absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
    return staged_->handle()->WriteAt(offset, bytes);
  }

  absl::StatusOr<std::shared_ptr<const Storage::File>> Finish() override {
    POSENC_RETURN_IF_ERROR(staged_->handle()->Sync());
    return std::make_shared<LocalFile>(staged_->handle(), size_);
  }

  absl::Status CreateAs(const std::string& key) override {
    std::filesystem::path folder = root_;
    for (const auto& name : std::filesystem::path(key).parent_path()) {
      POSENC_RETURN_IF_ERROR(files_.MakeDirectory(folder /= name));
    }
    return files_.Link(staged_->path(), root_ / key);
  }

 private:
  std::filesystem::path root_;
  FileSystem& files_;
  std::unique_ptr<StagedFile> staged_;
  int64_t size_;
};

class Directory : public Storage {
 public:
  Directory(std::string path, FileSystem& files)
      : path_(std::move(path)),
        files_(files),
        staging_(PathOf("staging"), files) {}

  const std::string& location() const override { return path_; }
  bool is_remote() const override { return false; }

  absl::StatusOr<std::shared_ptr<const File>> Open(
      const std::string& key) override {
    POSENC_ASSIGN_OR_RETURN(std::unique_ptr<FileSystem::Handle> handle,
                            files_.Open(PathOf(key)));
    POSENC_ASSIGN_OR_RETURN(const FileSystem::FileStat file_stat,
                            handle->Stat());
    return std::make_shared<LocalFile>(std::move(handle), file_stat.size);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& folder) override {
    absl::StatusOr<std::vector<std::string>> names =
        files_.List(PathOf(folder));
    if (absl::IsNotFound(names.status())) return std::vector<std::string>();
    return names;
  }

  absl::Status PrepareToWrite(bool is_new) override {
    if (is_new) POSENC_RETURN_IF_ERROR(MakeDirectoryDurably(files_, path_));
    POSENC_RETURN_IF_ERROR(files_.MakeDirectory(staging_.directory()));
    staging_.RemoveAbandonedFiles();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<NewFile>> Stage(int64_t size) override {
    POSENC_ASSIGN_OR_RETURN(std::unique_ptr<StagedFile> file,
                            staging_.NewFile());
    // If this process dies, Staging removes a non-empty file at the next write.
    // It would leave an empty one for an hour.
    POSENC_RETURN_IF_ERROR(file->handle()->WriteAt(0, {std::byte{0}}));
    return std::make_unique<FileToLink>(path_, files_, std::move(file), size);
  }

  absl::Status Replace(const std::string& key,
                       const std::string& tombstone) override {
    const std::string path = PathOf(key);
    absl::Status replaced = RenameOver(path, tombstone);
    if (!absl::IsResourceExhausted(replaced)) return replaced;

    // A hard link needs no free block or inode. So a link to the format file
    // takes the version's place first, which frees the space for a tombstone.
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> link,
                            staging_.NewLink(PathOf(kFormatKey)));
    POSENC_RETURN_IF_ERROR(files_.Rename(link->path(), path));
    // The disk stays full while a call reads the version. The link then stays.
    replaced = RenameOver(path, tombstone);
    return absl::IsResourceExhausted(replaced) ? absl::OkStatus() : replaced;
  }

  absl::Status Sync(const std::string& key) override {
    for (auto folder = std::filesystem::path(key).parent_path();
         !folder.empty(); folder = folder.parent_path()) {
      POSENC_RETURN_IF_ERROR(files_.SyncDirectory(PathOf(folder)));
    }
    return files_.SyncDirectory(path_);
  }

  absl::StatusOr<std::string> Probe() override {
    std::error_code ignored;
    std::filesystem::path nearest = std::filesystem::absolute(path_, ignored);
    const bool exists = std::filesystem::exists(nearest, ignored);
    while (nearest.has_relative_path() &&
           !std::filesystem::exists(nearest, ignored)) {
      nearest = nearest.parent_path();
    }
    if (!std::filesystem::is_directory(nearest, ignored) ||
        (!exists && access(nearest.c_str(), W_OK) != 0)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot keep a store in ", Quote(path_), ", because ",
          Quote(nearest.string()),
          " is not a directory that this user may write to; choose another"));
    }
    if (!exists) return "";

    POSENC_RETURN_IF_ERROR(files_.List(path_).status());
    files_.MakeDirectory(staging_.directory()).IgnoreError();
    const auto file = staging_.NewFile("probe");
    const auto other = staging_.NewFile();
    if (!file.ok() || !other.ok()) return "is read-only or full";
    POSENC_RETURN_IF_ERROR(files_.Remove((*other)->path()));
    POSENC_RETURN_IF_ERROR(
        WithPrefix("a store needs a file system with hard links: ",
                   files_.Link((*file)->path(), (*other)->path())));
    return "";
  }

 private:
  std::string PathOf(const std::string& key) const {
    return absl::StrCat(path_, "/", key);
  }

  absl::Status RenameOver(const std::string& path, const std::string& content) {
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> file,
                            staging_.NewFile(content));
    return files_.Rename(file->path(), path);
  }

  const std::string path_;
  FileSystem& files_;
  Staging staging_;
};

}  // namespace

std::unique_ptr<Storage> NewDirectory(std::string path, FileSystem& files) {
  return std::make_unique<Directory>(std::move(path), files);
}

}  // namespace posenc
