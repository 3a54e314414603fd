#ifndef POSENC_SERVER_HTTP_CALL_H_
#define POSENC_SERVER_HTTP_CALL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "server/call_dispatcher.h"
#include "server/http/net/exchange.h"

namespace posenc::http {

// Drives the job of one HTTP request, under the rules of a gRPC call: it holds
// only memory that its lane has granted, its steps run on the lane's workers,
// and it ends if its client stalls or goes away. Every function blocks, and is
// for the connection's thread.
class Call {
 public:
  // Gives the job's next request, or nothing after the last.
  using Requests = std::function<absl::StatusOr<std::optional<Frame>>()>;

  Call(NewCall call, const Timeouts& timeouts, Connection& connection);

  // Checks the token, reads Connect-Timeout-Ms, and waits for room to start.
  absl::Status Admit(const Request& request);

  // Waits until `bytes` more are set aside, for the rest of the call.
  absl::Status Reserve(int64_t bytes);

  // The same for bytes that are a generous guess at what a message swells to.
  // It asks for no more than the lane could give.
  absl::Status ReserveForMessage(int64_t message_bytes, int64_t swelling);

  // Runs `work` on one of the lane's workers.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  // Reads a body of up to kMaxMessageBytes.
  absl::StatusOr<std::string> ReadMessageBody(Request& request);

  absl::Status ParseJson(const std::string& json,
                         google::protobuf::Message& message);
  absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message);

  // The job gets `first`, and then `more`, which runs on a worker.
  void Send(Frame first, Requests more = nullptr);

  // Runs the job up to its next response. Gives nothing after the last.
  absl::StatusOr<std::optional<ScatteredBytes>> Receive();

  // The same for a response that must come.
  absl::StatusOr<ScatteredBytes> ReceiveOne();

  // Counts a refusal of `what`, which is larger than `limit`.
  absl::Status RefuseAsTooLarge(const std::string& what, int64_t limit);

  CallRecord& record() { return call_.record; }

  // Set if the call was refused because the server is overloaded.
  std::optional<std::chrono::milliseconds> retry_delay() const {
    return retry_delay_;
  }

 private:
  struct Grant;

  absl::Status ReserveWhatIsWanted();
  absl::Status Refuse(Refusal reason, absl::Status status);
  absl::Status RefuseAsOverloaded(Refusal reason);
  absl::Status CheckNotCancelled() const;
  absl::Status CheckNotStalled(absl::Duration waited, bool is_writing);
  absl::Status Step(std::optional<Frame>& response);

  const Timeouts& timeouts_;
  Connection& connection_;
  const std::shared_ptr<Grant> grant_;

  // Before the job, so that it is given back after the memory is.
  Admission::Ticket ticket_;
  NewCall call_;
  std::optional<Frame> first_request_;
  Requests more_requests_;

  int64_t granted_bytes_ = 0;
  absl::Time deadline_ = absl::InfiniteFuture();
  std::optional<std::chrono::milliseconds> retry_delay_;
};

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_CALL_H_
