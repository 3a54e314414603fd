// What each POST does. The call has been admitted, and it outlives the
// response.

#ifndef POSENC_SERVER_HTTP_ROUTES_H_
#define POSENC_SERVER_HTTP_ROUTES_H_

#include <optional>

#include "absl/status/statusor.h"
#include "server/http/call.h"
#include "server/http/net/exchange.h"

namespace posenc::http {

// The error for a request that AnswerConnect() does not take.
std::optional<Response> RefuseIfNotConnect(const Request& request,
                                           const Method& method);

// A unary method, in the Connect protocol.
absl::StatusOr<Response> AnswerConnect(Request& request, Call& call);

absl::StatusOr<Response> AnswerTable(Request& request, Call& call);
absl::StatusOr<Response> AnswerEncode(Request& request, Call& call);
absl::StatusOr<Response> AnswerDiagnose(Request& request, Call& call);
absl::StatusOr<Response> AnswerPlot(Request& request, Call& call);

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_ROUTES_H_
