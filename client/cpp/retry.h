// How every call of the client is tried again. Private to the library.

#ifndef POSENC_CLIENT_CPP_RETRY_H_
#define POSENC_CLIENT_CPP_RETRY_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "client/cpp/transport.h"
#include "core/base/status.h"

namespace posenc::client_internal {

// When a call that starts now must end.
absl::Time DeadlineOf(const Endpoint& endpoint);

// Makes attempts until one succeeds or is not retryable, or time runs out.
// Waits between them, for at least as long as the server asks and with jitter,
// so that a thousand ranks do not return at once.
absl::Status WithRetries(const Endpoint& endpoint, absl::Time deadline,
                         absl::FunctionRef<Attempt()> attempt);

// One attempt. A request that is too large for a message fails the call
// unsent, because it could make a server reset other callers' streams.
Attempt RunOnce(const Endpoint& endpoint, const Call& call, Send send,
                Receive receive);

// One attempt at a call with one request and one response.
Attempt RunUnaryOnce(const Endpoint& endpoint, const char* path,
                     absl::Time deadline,
                     const google::protobuf::Message& request,
                     google::protobuf::Message& response);

// The same, tried again as above.
template <typename Response>
absl::StatusOr<Response> CallUnary(const Endpoint& endpoint, const char* path,
                                   const google::protobuf::Message& request) {
  const absl::Time deadline = DeadlineOf(endpoint);
  Response response;
  POSENC_RETURN_IF_ERROR(WithRetries(endpoint, deadline, [&] {
    return RunUnaryOnce(endpoint, path, deadline, request, response);
  }));
  return response;
}

absl::Status ParseResponse(const ScatteredBytes& bytes,
                           google::protobuf::Message& response);

// The error for a response that no posenc server would send.
absl::Status MalformedResponse(absl::string_view problem);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_RETRY_H_
