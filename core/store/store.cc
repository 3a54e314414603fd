#include "core/store/store.h"

#include <algorithm>
#include <future>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/remote_wait.h"
#include "core/store/rules.h"

namespace posenc {
namespace {

constexpr absl::string_view kExtension = ".safetensors";

constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;

bool IsTombstone(const Store::Opened& version) {
  return version.ok() && (*version)->manifest().is_tombstone();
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

Store::Store(const std::string& location, const StorageOptions& options,
             absl::Duration recheck_after)
    : storage_(OpenStorage(location, options)),
      recheck_after_(recheck_after),
      pinned_(recheck_after) {}

Store::Opened Store::Open(const std::string& name, int64_t version) const {
  POSENC_RETURN_IF_ERROR(CheckTableName("name", name));
  if (version < 0) {
    return InvalidArgument("version is ", version,
                           "; use a number from 1 on, or 0 for the latest");
  }
  POSENC_RETURN_IF_ERROR(CheckFormat());
  Opened found = version == 0 ? OpenLatest(name) : OpenNumber(name, version);
  if (found.ok() && is_remote()) pinned_.Remember(*found);
  return found;
}

Store::Opened Store::OpenPinned(const std::string& name, int64_t version,
                                const std::string& digest) const {
  return pinned_.Open(name, version, digest,
                      [=, this] { return Open(name, version); });
}

Store::Opened Store::OpenNumber(const std::string& name, int64_t number) const {
  Opened found = OpenFile(name, number);
  const bool deleted = IsTombstone(found);
  if (!deleted && !absl::IsNotFound(found.status())) return found;
  pinned_.Forget(name, number);
  return absl::NotFoundError(absl::StrCat(
      name, "@", number, deleted ? " has been deleted" : " is not in the store",
      "; see `posenc store list` for the available versions"));
}

Store::Opened Store::OpenLatest(const std::string& name) const {
  constexpr size_t kMaxTables = 1024;
  std::unique_lock lock(mutex_);
  Newest newest = newest_.contains(name) ? newest_[name] : Newest();
  lock.unlock();
  POSENC_ASSIGN_OR_RETURN(auto latest, FollowNumbers(name, newest));
  if (latest == nullptr) {
    newest.listed = absl::Now();
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> numbers, Numbers(name));
    POSENC_ASSIGN_OR_RETURN(latest, Latest(name, numbers));
    if (latest == nullptr) {
      return absl::NotFoundError(
          absl::StrCat("the store has no table ", Quote(name),
                       numbers.empty() ? "" : " that is not deleted",
                       "; see `posenc store list`, or import one"));
    }
    newest.highest = numbers.back();
    newest.latest = latest->info().version();
  }
  lock.lock();
  if (newest_.size() == kMaxTables) newest_.clear();
  newest_[name] = newest;
  return latest;
}

// Publishers leave no gap between numbers. Someone who copies files may, so a
// table is still listed now and then.
Store::Opened Store::FollowNumbers(const std::string& name,
                                   Newest& newest) const {
  constexpr int kMaxNewVersions = 4;
  if (absl::Now() - newest.listed >= recheck_after_) return nullptr;
  for (int i = 0; i <= kMaxNewVersions; ++i) {
    const Opened next = OpenFile(name, newest.highest + 1);
    if (absl::IsNotFound(next.status())) {
      Opened latest = OpenFile(name, newest.latest);
      if (IsTombstone(latest) || absl::IsNotFound(latest.status())) break;
      return latest;
    }
    if (absl::IsUnavailable(next.status())) return next.status();
    ++newest.highest;
    if (!IsTombstone(next)) newest.latest = newest.highest;
  }
  return nullptr;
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
    POSENC_ASSIGN_OR_RETURN(std::vector<int64_t> numbers, Numbers(name));
    std::erase_if(numbers, [&](int64_t number) {
      return name == after.name && number <= after.number;
    });
    absl::Status outage;
    VisitFiles(name, numbers, [&](int64_t number, const Opened& version) {
      if (absl::IsUnavailable(version.status())) outage = version.status();
      if (IsTombstone(version) || !outage.ok()) return outage.ok();
      if (page.versions_size() == page_size) {
        const v1::TableVersion& last = *page.versions().rbegin();
        page.set_next_page_token(
            absl::StrCat(last.name(), "@", last.version()));
        return false;
      }
      v1::TableVersion& entry = *page.add_versions();
      if (version.ok()) {
        entry = (*version)->info();
      } else {
        entry.set_name(name);
        entry.set_version(number);
        entry.set_problem(absl::StrCat(version.status().message()));
      }
      return true;
    });
    POSENC_RETURN_IF_ERROR(outage);
    if (!page.next_page_token().empty()) break;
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

  const std::string key = VersionKey(name, version);
  pinned_.Forget(name, version);
  if (!IsTombstone(old)) {
    // A tombstone keeps the file name in use, so that no publisher can reuse
    // the version number.
    Manifest tombstone = {
        .create_time = TimeNow(),
        .request_id = old.ok() ? (*old)->manifest().request_id : ""};
    POSENC_ASSIGN_OR_RETURN(const std::string content, tombstone.LayOut());
    POSENC_RETURN_IF_ERROR(PrepareToWrite());
    old = nullptr;  // An open file keeps its space, and the disk may be full.
    const absl::Status replaced = storage().Replace(key, content);
    pinned_.Forget(name, version);  // A write that fails may take effect too.
    POSENC_RETURN_IF_ERROR(replaced);
  }
  return storage().Sync(key);
}

absl::Status Store::CheckFormat() const { return HasFormatFile().status(); }

absl::StatusOr<std::string> Store::Probe() {
  POSENC_RETURN_IF_ERROR(CheckFormat());
  return storage().Probe();
}

absl::StatusOr<bool> Store::HasFormatFile() const {
  POSENC_RETURN_IF_ERROR(storage_.status());
  const auto file = storage().Open(kFormatKey);
  if (absl::IsNotFound(file.status())) return false;
  POSENC_RETURN_IF_ERROR(file.status());
  std::string text(std::min((*file)->size(), kKiB), '\0');
  POSENC_RETURN_IF_ERROR((*file)->NewReader()->ReadAt(0, AsMutableBytes(text)));
  POSENC_RETURN_IF_ERROR(CheckStoreFormat(
      text.substr(0, text.find('\n')),
      Quote(absl::StrCat(storage().location(), "/", kFormatKey))));
  return true;
}

absl::Status Store::PrepareToWrite() {
  POSENC_ASSIGN_OR_RETURN(const bool has_format_file, HasFormatFile());
  POSENC_RETURN_IF_ERROR(storage().PrepareToWrite(!has_format_file));
  if (has_format_file) return absl::OkStatus();
  const std::string text = FormatFileText();
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Storage::NewFile> file,
                          storage().Stage(std::ssize(text)));
  POSENC_RETURN_IF_ERROR(file->WriteAt(0, AsBytes(text)));
  POSENC_RETURN_IF_ERROR(file->Finish().status());
  const absl::Status created = file->CreateAs(kFormatKey);
  return absl::IsAlreadyExists(created) ? CheckFormat() : created;
}

absl::StatusOr<std::vector<std::string>> Store::NamesToList(
    const std::string& only) const {
  POSENC_RETURN_IF_ERROR(CheckFormat());
  if (!only.empty()) {
    POSENC_RETURN_IF_ERROR(CheckTableName("name", only));
    return std::vector{only};
  }
  POSENC_ASSIGN_OR_RETURN(std::vector<std::string> names,
                          storage().List("tables"));
  std::erase_if(names, [](const std::string& name) {
    return !CheckTableName("name", name).ok();
  });
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<std::vector<int64_t>> Store::Numbers(
    const std::string& name) const {
  POSENC_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                          storage().List("tables/" + name));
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

Store::Opened Store::OpenFile(const std::string& name, int64_t number) const {
  POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const Storage::File> file,
                          storage().Open(VersionKey(name, number)));
  POSENC_ASSIGN_OR_RETURN(
      Manifest manifest,
      Manifest::Read(*file, absl::StrCat(name, "@", number)));
  return std::make_shared<StoredVersion>(name, number, std::move(manifest),
                                         std::move(file));
}

void Store::VisitFiles(
    const std::string& name, absl::Span<const int64_t> numbers,
    absl::FunctionRef<bool(int64_t, const Opened&)> visit) const {
  constexpr size_t kAtOnce = 16;
  std::optional<RemoteWait> wait;
  if (is_remote()) wait.emplace();
  const auto open = [&, deadline = WaitLimit::current()](int64_t number) {
    const WaitLimit limit(deadline);
    return OpenFile(name, number);
  };
  for (size_t first = 0; first < numbers.size(); first += kAtOnce) {
    const absl::Span<const int64_t> batch = numbers.subspan(first, kAtOnce);
    std::vector<std::future<Opened>> files;
    for (const int64_t number : batch) {
      files.push_back(
          std::async(is_remote() ? std::launch::async | std::launch::deferred
                                 : std::launch::deferred,
                     open, number));
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (!visit(batch[i], files[i].get())) return;
    }
  }
}

Store::Opened Store::Latest(const std::string& name,
                            const std::vector<int64_t>& numbers) const {
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    // A damaged version is an error. Falling back to an older one would
    // silently return the wrong rows.
    Opened version = OpenFile(name, *number);
    if (!IsTombstone(version)) return version;
  }
  return nullptr;
}

std::string Store::VersionKey(const std::string& name, int64_t number) {
  return absl::StrCat("tables/", name, "/", number, kExtension);
}

}  // namespace posenc
