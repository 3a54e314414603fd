#ifndef POSENC_SERVER_HTTP_ERRORS_H_
#define POSENC_SERVER_HTTP_ERRORS_H_

#include <optional>

#include "absl/status/status.h"
#include "server/http/net/exchange.h"

namespace posenc::http {

// An error as the Connect protocol has it: {"code": ..., "message": ...}. With
// no `http_status`, it has the one that Connect gives to its code.
Response ErrorResponse(const absl::Status& error,
                       std::optional<int> http_status = std::nullopt);

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_ERRORS_H_
