// How every call of the client is tried again. Private to the library.

#ifndef POSENC_CLIENT_CPP_RETRY_H_
#define POSENC_CLIENT_CPP_RETRY_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/channel.h"
#include "client/cpp/options.h"
#include "core/base/status.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/status.h"

namespace posenc::client_internal {

// How one attempt at a call ended.
struct Attempt {
  // Only a broken connection, a refusal or an upload that arrived damaged is
  // worth another attempt.
  static Attempt From(const grpc::Status& status);

  // `what`, such as "row 5", arrived with a wrong checksum.
  static Attempt Damaged(absl::string_view what);

  absl::Status status;
  bool retryable = false;
  bool made_progress = false;
};

// Makes attempts until one succeeds or is not retryable, or time runs out.
// Waits between them, for at least as long as the server asks and with jitter,
// so that a thousand ranks do not return at once.
absl::Status WithRetries(
    const Endpoint& endpoint, absl::Time deadline,
    absl::FunctionRef<Attempt(grpc::ClientContext&)> attempt);

// When a call that starts now must end.
absl::Time DeadlineOf(const Endpoint& endpoint);

// One attempt at a call with one request and one response. `stub` is on the
// endpoint's own channel.
template <typename Stub, typename Request, typename Response>
Attempt AttemptUnary(const Endpoint& endpoint, Stub& stub,
                     grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                  const Request&, Response*),
                     grpc::ClientContext& context, const Request& request,
                     Response& response) {
  const std::shared_ptr<grpc::Channel> channel = ChannelOf(endpoint);
  return Attempt::From(
      channel == endpoint.channel
          ? (stub.*method)(&context, request, &response)
          : (Stub(channel).*method)(&context, request, &response));
}

// A call with one request and one response, tried again as above.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> CallUnary(
    const Endpoint& endpoint, Stub& stub,
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    const Request& request) {
  Response response;
  POSENC_RETURN_IF_ERROR(WithRetries(
      endpoint, DeadlineOf(endpoint), [&](grpc::ClientContext& context) {
        return AttemptUnary(endpoint, stub, method, context, request, response);
      }));
  return response;
}

// The same with a new stub, which takes microseconds to make.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> CallUnary(
    const Endpoint& endpoint,
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    const Request& request) {
  Stub stub(endpoint.channel);
  return CallUnary(endpoint, stub, method, request);
}

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_RETRY_H_
