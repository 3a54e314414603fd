// One download from the hub.

#ifndef POSENC_CLIENT_MODELS_DOWNLOAD_H_
#define POSENC_CLIENT_MODELS_DOWNLOAD_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc {

struct Downloaded {
  int status = 0;
  std::string body;
  std::string commit;     // From X-Repo-Commit.
  std::string hub_error;  // From X-Error-Code.
};

// Follows redirects. `token` is sent only to the scheme, host and port of
// `url`, and is in no error. Any HTTP status is a success.
// With `save`, the body of a 200 goes there piece by piece, whatever its size.
using SavePiece = std::function<absl::Status(absl::string_view piece)>;
absl::StatusOr<Downloaded> Download(const std::string& url,
                                    const std::string& token, int64_t max_bytes,
                                    const SavePiece& save = nullptr);

}  // namespace posenc

#endif  // POSENC_CLIENT_MODELS_DOWNLOAD_H_
