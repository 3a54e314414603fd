#include "core/models/checkpoint/hub_cache.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"

namespace posenc {

absl::StatusOr<std::filesystem::path> FindModelFolder(
    const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path snapshots = folder / "snapshots";
  // A training run may have "snapshots" too. A copied cache may have any name.
  const bool is_cache = fs::is_directory(snapshots, error) &&
                        !fs::exists(folder / "config.json", error) &&
                        (fs::is_directory(folder / "refs", error) ||
                         fs::is_directory(folder / "blobs", error) ||
                         fs::canonical(folder, error)
                             .filename()
                             .string()
                             .starts_with("models--"));
  if (!is_cache) return folder;

  const fs::path ref = folder / "refs" / "main";
  if (fs::exists(ref, error)) {
    POSENC_ASSIGN_OR_RETURN(std::string commit, ReadWholeFile(ref, kKiB));
    absl::StripAsciiWhitespace(&commit);
    if (!commit.empty() && fs::is_directory(snapshots / commit, error)) {
      return snapshots / commit;
    }
    return absl::NotFoundError(absl::StrCat(
        Quote(ref.string()), " names the snapshot ", Quote(commit),
        ", which is missing; download the model again, or name a folder in ",
        Quote(snapshots.string())));
  }
  std::vector<fs::path> found;
  for (fs::directory_iterator entry(snapshots, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->is_directory(error)) found.push_back(entry->path());
  }
  if (found.size() == 1) return found.front();
  return InvalidArgument(Quote(snapshots.string()), " holds ", found.size(),
                         " snapshots, and no refs/main chooses one; ",
                         found.empty() ? "download the model again"
                                       : "name the snapshot's own folder");
}

}  // namespace posenc
