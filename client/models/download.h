// One small download from the hub.

#ifndef POSENC_CLIENT_MODELS_DOWNLOAD_H_
#define POSENC_CLIENT_MODELS_DOWNLOAD_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace posenc {

struct Downloaded {
  int status = 0;
  std::string body;
  std::string commit;     // From X-Repo-Commit.
  std::string hub_error;  // From X-Error-Code.
};

// Follows redirects. `token` is sent only to the scheme, host and port of
// `url`, and is in no error. Any HTTP status is a success.
absl::StatusOr<Downloaded> Download(const std::string& url,
                                    const std::string& token,
                                    int64_t max_bytes);

}  // namespace posenc

#endif  // POSENC_CLIENT_MODELS_DOWNLOAD_H_
