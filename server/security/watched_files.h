#ifndef POSENC_SERVER_SECURITY_WATCHED_FILES_H_
#define POSENC_SERVER_SECURITY_WATCHED_FILES_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace posenc {

// A few small files that are used together, and may be replaced while we run.
// Not thread-safe.
class WatchedFiles {
 public:
  using Contents = std::vector<std::string>;

  // Checks the files' contents, in the order of `paths`, and if they are good
  // puts them to use.
  using Load = std::function<absl::Status(const Contents&)>;

  WatchedFiles(std::vector<std::string> paths, Load load)
      : paths_(std::move(paths)), load_(std::move(load)) {}

  // Loads the files if they have changed or last failed, as a certificate does
  // until it is valid. Returns how that went, if it is news. It compares
  // contents, because a Kubernetes Secret changes by the swap of a link.
  std::optional<absl::Status> Poll();

 private:
  absl::StatusOr<Contents> Read() const;

  std::vector<std::string> paths_;
  Load load_;
  absl::StatusOr<Contents> seen_;
  absl::Status outcome_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SECURITY_WATCHED_FILES_H_
