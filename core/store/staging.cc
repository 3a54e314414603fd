#include "core/store/staging.h"

#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/formats/io/file.h"
#include "core/store/random_name.h"

namespace posenc {
namespace {

// If we cannot tell from a file's lock whether its writer is alive, the file
// counts as abandoned after this long without a change.
constexpr absl::Duration kAbandonedAfter = absl::Hours(1);

// The same in all the processes and containers that share this kernel, and so
// see each other's locks however the volume is mounted.
const std::string& KernelPrefix() {
  static const auto* const prefix = [] {
    const auto id = ReadWholeFile("/proc/sys/kernel/random/boot_id", 64);
    return new std::string(absl::StrCat(
        id.ok() ? absl::StripAsciiWhitespace(*id) : RandomName(), "."));
  }();
  return *prefix;
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedFile>> Staging::NewFile() const {
  std::string path = NewPath();
  POSENC_ASSIGN_OR_RETURN(std::unique_ptr<FileSystem::Handle> handle,
                          files_.Create(path));
  return std::make_unique<StagedFile>(files_, std::move(path),
                                      std::move(handle));
}

absl::StatusOr<std::unique_ptr<StagedFile>> Staging::NewFile(
    const std::string& content) const {
  POSENC_ASSIGN_OR_RETURN(std::unique_ptr<StagedFile> file, NewFile());
  POSENC_RETURN_IF_ERROR(file->handle()->WriteAt(0, AsBytes(content)));
  POSENC_RETURN_IF_ERROR(file->handle()->Sync());
  return file;
}

absl::StatusOr<std::unique_ptr<StagedFile>> Staging::NewLink(
    const std::string& path) const {
  auto link = std::make_unique<StagedFile>(files_, NewPath(), nullptr);
  POSENC_RETURN_IF_ERROR(files_.Link(path, link->path()));
  return link;
}

std::string Staging::NewPath() const {
  return absl::StrCat(directory_, "/", KernelPrefix(), RandomName());
}

void Staging::RemoveAbandonedFiles() const {
  const auto names = files_.List(directory_);
  if (!names.ok()) return;
  for (const std::string& name : *names) {
    if (IsAbandoned(name)) files_.Remove(directory_ + "/" + name).IgnoreError();
  }
}

bool Staging::IsAbandoned(const std::string& name) const {
  // The directory may hold what a user put there.
  static const size_t name_length = RandomName().size();
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos || name.size() - dot - 1 != name_length) {
    return false;
  }
  const auto file = files_.Open(directory_ + "/" + name);
  if (!file.ok()) return false;
  const absl::StatusOr<FileSystem::FileStat> file_stat = (*file)->Stat();
  const absl::StatusOr<bool> has_writer = (*file)->HasWriter();
  if (!file_stat.ok() || has_writer.value_or(false)) return false;
  // An empty file may be one whose writer is just about to lock it.
  const bool writer_is_dead = has_writer.ok() &&
                              name.starts_with(KernelPrefix()) &&
                              file_stat->size > 0;
  return writer_is_dead || absl::Now() - file_stat->modified > kAbandonedAfter;
}

}  // namespace posenc
