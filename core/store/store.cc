#include "core/store/store.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/rules.h"

namespace posenc {
namespace {

constexpr absl::string_view kExtension = ".safetensors";
constexpr absl::string_view kFormatFile = "/posenc-store-format";

constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;

// A directory that does not exist has no names.
absl::StatusOr<std::vector<std::string>> NamesIn(FileSystem& files,
                                                 const std::string& path) {
  absl::StatusOr<std::vector<std::string>> names = files.List(path);
  if (absl::IsNotFound(names.status())) return std::vector<std::string>();
  return names;
}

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

// Where a page starts: after this version.
struct PageToken {
  static absl::StatusOr<PageToken> Parse(const std::string& token) {
    const size_t at = token.find('@');
    PageToken parsed = {.name = token.substr(0, at)};
    if (token.empty() ||
        (at != std::string::npos &&
         absl::SimpleAtoi(token.substr(at + 1), &parsed.number))) {
      return parsed;
    }
    return InvalidArgument("page_token is ", Quote(token),
                           "; copy it from the page before");
  }

  std::string name;
  int64_t number = 0;
};

}  // namespace

Store::Store(std::string directory, FileSystem& files)
    : directory_(std::move(directory)),
      files_(files),
      staging_(directory_ + "/staging", files) {}

absl::StatusOr<std::shared_ptr<const StoredVersion>> Store::Open(
    const std::string& name, int64_t version) const {
  POSENC_RETURN_IF_ERROR(CheckTableName("name", name));
  if (version < 0) {
    return InvalidArgument("version is ", version,
                           "; use a number from 1 on, or 0 for the latest");
  }
  POSENC_RETURN_IF_ERROR(CheckFormat());
  if (version == 0) {
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> numbers, Numbers(name));
    auto latest = Latest(name, numbers);
    if (!latest.ok() || *latest != nullptr) return latest;
    return absl::NotFoundError(
        absl::StrCat("the store has no table ", Quote(name),
                     numbers.empty() ? "" : " that is not deleted",
                     "; see `posenc store list`, or import one"));
  }
  auto found = OpenFile(name, version);
  const bool deleted = found.ok() && (*found)->manifest().is_tombstone();
  if (!deleted && !absl::IsNotFound(found.status())) return found;
  return absl::NotFoundError(
      absl::StrCat(name, "@", version,
                   deleted ? " has been deleted" : " is not in the store",
                   "; see `posenc store list` for the available versions"));
}

absl::StatusOr<v1::ListVersionsResponse> Store::List(
    const v1::ListVersionsRequest& request) const {
  if (request.page_size() < 0) {
    return InvalidArgument("page_size is ", request.page_size(),
                           "; use 0 or more");
  }
  const int page_size = request.page_size() == 0
                            ? kDefaultPageSize
                            : std::min(request.page_size(), kMaxPageSize);
  POSENC_ASSIGN_OR_RETURN(const PageToken after,
                          PageToken::Parse(request.page_token()));
  POSENC_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                          NamesToList(request.name()));

  v1::ListVersionsResponse page;
  for (const std::string& name : names) {
    if (name < after.name) continue;
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> numbers, Numbers(name));
    for (const int64_t number : numbers) {
      if (name == after.name && number <= after.number) continue;
      const auto version = OpenFile(name, number);
      if (version.ok() && (*version)->manifest().is_tombstone()) continue;
      if (page.versions_size() == page_size) {
        const v1::TableVersion& last = *page.versions().rbegin();
        page.set_next_page_token(
            absl::StrCat(last.name(), "@", last.version()));
        return page;
      }
      v1::TableVersion& entry = *page.add_versions();
      if (version.ok()) {
        entry = (*version)->info();
      } else {
        entry.set_name(name);
        entry.set_version(number);
        entry.set_problem(absl::StrCat(version.status().message()));
      }
    }
  }
  return page;
}

absl::Status Store::Delete(const std::string& name, int64_t version) {
  POSENC_RETURN_IF_ERROR(CheckTableName("name", name));
  if (version < 1) {
    return InvalidArgument("version is ", version,
                           "; name the version to delete, from 1 on");
  }
  POSENC_RETURN_IF_ERROR(CheckFormat());
  auto old = OpenFile(name, version);
  if (absl::IsNotFound(old.status())) return Open(name, version).status();
  if (!old.ok() && !absl::IsDataLoss(old.status())) return old.status();

  if (!old.ok() || !(*old)->manifest().is_tombstone()) {
    // A tombstone keeps the file name in use, so that no publisher can reuse
    // the version number.
    Manifest tombstone = {
        .create_time = TimeNow(),
        .request_id = old.ok() ? (*old)->manifest().request_id : ""};
    POSENC_ASSIGN_OR_RETURN(const std::string content, tombstone.LayOut());
    POSENC_RETURN_IF_ERROR(PrepareToWrite());
    const std::string path = VersionPath(name, version);
    absl::Status replaced = Replace(path, content);
    if (absl::IsResourceExhausted(replaced)) {
      old = nullptr;  // An open file keeps its space.
      replaced = ReplaceOnFullDisk(path, content);
    }
    POSENC_RETURN_IF_ERROR(replaced);
  }
  return files_.SyncDirectory(TablePath(name));
}

absl::Status Store::Replace(const std::string& path,
                            const std::string& content) {
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> file,
                          staging_.NewFile(content));
  return files_.Rename(file->path(), path);
}

// A hard link needs no free block or inode. So a link to the format file takes
// the version's place first, which frees the space for a real tombstone.
absl::Status Store::ReplaceOnFullDisk(const std::string& path,
                                      const std::string& tombstone) {
  POSENC_ASSIGN_OR_RETURN(
      const std::unique_ptr<StagedFile> link,
      staging_.NewLink(absl::StrCat(directory_, kFormatFile)));
  POSENC_RETURN_IF_ERROR(files_.Rename(link->path(), path));
  // The disk stays full while a call reads the version. The link then stays.
  const absl::Status replaced = Replace(path, tombstone);
  return absl::IsResourceExhausted(replaced) ? absl::OkStatus() : replaced;
}

absl::Status Store::CheckFormat() const { return HasFormatFile().status(); }

absl::StatusOr<bool> Store::Probe() {
  POSENC_RETURN_IF_ERROR(CheckFormat());
  std::error_code ignored;
  std::filesystem::path nearest =
      std::filesystem::absolute(directory_, ignored);
  const bool exists = std::filesystem::exists(nearest, ignored);
  while (nearest.has_relative_path() &&
         !std::filesystem::exists(nearest, ignored)) {
    nearest = nearest.parent_path();
  }
  if (!std::filesystem::is_directory(nearest, ignored) ||
      (!exists && access(nearest.c_str(), W_OK) != 0)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot keep a store in ", Quote(directory_), ", because ",
        Quote(nearest.string()),
        " is not a directory that this user may write to; choose another"));
  }
  if (!exists) return true;

  POSENC_RETURN_IF_ERROR(files_.List(directory_).status());
  files_.MakeDirectory(staging_.directory()).IgnoreError();
  const auto file = staging_.NewFile("probe");
  const auto other = staging_.NewFile();
  if (!file.ok() || !other.ok()) return false;
  POSENC_RETURN_IF_ERROR(files_.Remove((*other)->path()));
  POSENC_RETURN_IF_ERROR(
      WithPrefix("a store needs a file system with hard links: ",
                 files_.Link((*file)->path(), (*other)->path())));
  return true;
}

absl::StatusOr<bool> Store::HasFormatFile() const {
  if (directory_.empty()) {
    return absl::FailedPreconditionError(
        "there is no store; name its directory with --store DIR, or in Python "
        "with store_dir=");
  }
  const std::string path = absl::StrCat(directory_, kFormatFile);
  const auto file = files_.Open(path);
  if (absl::IsNotFound(file.status())) return false;
  POSENC_RETURN_IF_ERROR(file.status());
  POSENC_ASSIGN_OR_RETURN(const FileSystem::FileStat file_stat,
                          (*file)->Stat());
  std::string text(std::min(file_stat.size, kKiB), '\0');
  POSENC_RETURN_IF_ERROR((*file)->ReadAt(0, AsMutableBytes(text)));
  POSENC_RETURN_IF_ERROR(
      CheckStoreFormat(text.substr(0, text.find('\n')), Quote(path)));
  return true;
}

absl::Status Store::PrepareToWrite() {
  POSENC_ASSIGN_OR_RETURN(const bool has_format_file, HasFormatFile());
  if (!has_format_file) {
    POSENC_RETURN_IF_ERROR(MakeDirectoryDurably(files_, directory_));
  }
  POSENC_RETURN_IF_ERROR(files_.MakeDirectory(staging_.directory()));
  staging_.RemoveAbandonedFiles();
  if (!has_format_file) {
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> format_file,
                            staging_.NewFile(FormatFileText()));
    const absl::Status linked =
        files_.Link(format_file->path(), absl::StrCat(directory_, kFormatFile));
    POSENC_RETURN_IF_ERROR(absl::IsAlreadyExists(linked) ? CheckFormat()
                                                         : linked);
  }
  return absl::OkStatus();
}

absl::Status Store::LinkAsVersion(const StagedFile& file,
                                  const std::string& name, int64_t number) {
  POSENC_RETURN_IF_ERROR(files_.MakeDirectory(TablesPath()));
  POSENC_RETURN_IF_ERROR(files_.MakeDirectory(TablePath(name)));
  return files_.Link(file.path(), VersionPath(name, number));
}

absl::Status Store::SyncTable(const std::string& name) {
  for (const std::string& path : {TablePath(name), TablesPath(), directory_}) {
    POSENC_RETURN_IF_ERROR(files_.SyncDirectory(path));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Store::NamesToList(
    const std::string& only) const {
  POSENC_RETURN_IF_ERROR(CheckFormat());
  if (!only.empty()) {
    POSENC_RETURN_IF_ERROR(CheckTableName("name", only));
    return std::vector{only};
  }
  POSENC_ASSIGN_OR_RETURN(std::vector<std::string> names,
                          NamesIn(files_, TablesPath()));
  std::erase_if(names, [](const std::string& name) {
    return !CheckTableName("name", name).ok();
  });
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<std::vector<int64_t>> Store::Numbers(
    const std::string& name) const {
  POSENC_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                          NamesIn(files_, TablePath(name)));
  std::vector<int64_t> numbers;
  for (const std::string& file : files) {
    int64_t number = 0;
    if (absl::SimpleAtoi(absl::StripSuffix(file, kExtension), &number) &&
        number > 0 && number < kMaxPosition &&
        file == absl::StrCat(number, kExtension)) {
      numbers.push_back(number);
    }
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

absl::StatusOr<std::shared_ptr<const StoredVersion>> Store::OpenFile(
    const std::string& name, int64_t number) const {
  const std::string path = VersionPath(name, number);
  POSENC_ASSIGN_OR_RETURN(std::unique_ptr<FileSystem::Handle> file,
                          files_.Open(path));
  POSENC_ASSIGN_OR_RETURN(
      Manifest manifest,
      Manifest::Read(*file, absl::StrCat(name, "@", number)));
  return std::make_shared<StoredVersion>(name, number, std::move(manifest),
                                         std::move(file));
}

absl::StatusOr<std::shared_ptr<const StoredVersion>> Store::Latest(
    const std::string& name, const std::vector<int64_t>& numbers) const {
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    // A damaged version is an error. Falling back to an older one would
    // silently return the wrong rows.
    auto version = OpenFile(name, *number);
    if (!version.ok() || !(*version)->manifest().is_tombstone()) return version;
  }
  return nullptr;
}

std::string Store::TablesPath() const { return directory_ + "/tables"; }

std::string Store::TablePath(const std::string& name) const {
  return absl::StrCat(TablesPath(), "/", name);
}

std::string Store::VersionPath(const std::string& name, int64_t number) const {
  return absl::StrCat(TablePath(name), "/", number, kExtension);
}

}  // namespace posenc
