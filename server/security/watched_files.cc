#include "server/security/watched_files.h"

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/formats/io/file.h"
#include "core/formats/json/json_text.h"

namespace posenc {

std::optional<absl::Status> WatchedFiles::Poll() {
  const absl::StatusOr<Contents> contents = Read();
  const bool changed = std::exchange(seen_, contents) != contents;
  if (!changed && outcome_.ok()) return std::nullopt;
  const absl::Status before = std::exchange(
      outcome_, contents.ok() ? load_(*contents) : contents.status());
  if (!changed && outcome_ == before) return std::nullopt;
  return outcome_;
}

absl::StatusOr<WatchedFiles::Contents> WatchedFiles::Read() const {
  Contents contents;
  for (const std::string& path : paths_) {
    POSENC_ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path, kMiB));
    // What is not text goes on as it is, to fail with a better error.
    contents.push_back(DecodeJsonText(bytes).value_or(bytes));
  }
  return contents;
}

}  // namespace posenc
