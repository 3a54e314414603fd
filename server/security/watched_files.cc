#include "server/security/watched_files.h"

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/io/text_decoder.h"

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
    const absl::StatusOr<std::string> text = DecodeText(bytes);
    POSENC_RETURN_IF_ERROR(WithPrefix(Quote(path) + ": ", text.status()));
    contents.push_back(*text);
  }
  return contents;
}

}  // namespace posenc
