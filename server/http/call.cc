#include "server/http/call.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "core/base/metadata.h"
#include "core/base/text.h"
#include "core/formats/json/from_json.h"
#include "google/protobuf/util/json_util.h"
#include "server/limits/budget.h"
#include "server/refusal_errors.h"

namespace posenc::http {

// Admission may announce a grant after the call is over.
struct Call::Grant {
  std::mutex mutex;
  std::condition_variable changed;
  bool has_come = false;
};

Call::Call(NewCall call, const Timeouts& timeouts, Connection& connection)
    : timeouts_(timeouts),
      connection_(connection),
      grant_(std::make_shared<Grant>()),
      ticket_(call.lane.admission, Caller::OfPeer(connection.peer()),
              [grant = grant_] {
                const std::lock_guard lock(grant->mutex);
                grant->has_come = true;
                grant->changed.notify_one();
              }),
      call_(std::move(call)) {}

absl::Status Call::Admit(const Request& request) {
  if (!call_.job.ok()) {
    return Refuse(Refusal::kUnauthenticated,
                  absl::UnauthenticatedError(absl::StrCat(
                      request.Header(kAuthorizationKey)
                          ? "the token is not one of this server's"
                          : "this server needs a token",
                      "; send the header `Authorization: Bearer TOKEN`")));
  }
  if (const auto timeout = request.Header("Connect-Timeout-Ms")) {
    int64_t milliseconds = 0;
    if (timeout->size() > 10 ||
        !absl::c_all_of(*timeout, absl::ascii_isdigit) ||
        !absl::SimpleAtoi(*timeout, &milliseconds)) {
      return InvalidArgument("Connect-Timeout-Ms is ", Quote(*timeout),
                             "; give a whole number of up to ten digits");
    }
    deadline_ = absl::Now() + absl::Milliseconds(milliseconds);
  }
  connection_.Watch(std::bind_front(&Call::CheckNotStalled, this));
  return ReserveWhatIsWanted();
}

absl::Status Call::Reserve(int64_t bytes) {
  call_.bytes += bytes;
  return ReserveWhatIsWanted();
}

absl::Status Call::ReserveForMessage(int64_t message_bytes, int64_t swelling) {
  return Reserve(
      std::min(SwollenBytes(message_bytes, swelling),
               call_.lane.admission.most_for_one_call() - granted_bytes_));
}

absl::Status Call::ReserveWhatIsWanted() {
  const int64_t bytes = call_.bytes + (*call_.job)->memory_bytes();
  if (bytes <= granted_bytes_) return absl::OkStatus();
  const Admission::Answer answer = ticket_.Reserve(bytes);
  if (answer == Admission::Answer::kQueueFull) {
    return RefuseAsOverloaded(Refusal::kQueueFull);
  }
  if (answer == Admission::Answer::kNeverFits) {
    return Refuse(Refusal::kTooLarge,
                  NeverFitsError(bytes, call_.lane.admission));
  }
  if (answer == Admission::Answer::kWaiting) {
    const absl::Time end = absl::Now() + timeouts_.queue;
    std::unique_lock lock(grant_->mutex);
    while (!std::exchange(grant_->has_come, false)) {
      POSENC_RETURN_IF_ERROR(CheckNotCancelled());
      if (absl::Now() >= end) return RefuseAsOverloaded(Refusal::kQueueTimeout);
      grant_->changed.wait_for(lock, std::chrono::milliseconds(20));
    }
  }
  granted_bytes_ = bytes;
  return absl::OkStatus();
}

absl::Status Call::Refuse(Refusal reason, absl::Status status) {
  call_.record.CountRefusal(reason);
  return status;
}

absl::Status Call::RefuseAsOverloaded(Refusal reason) {
  retry_delay_ = call_.lane.admission.NextRetryDelay();
  return Refuse(reason, OverloadedError(*retry_delay_));
}

absl::Status Call::RefuseAsTooLarge(const std::string& what, int64_t limit) {
  return Refuse(Refusal::kTooLarge,
                absl::ResourceExhaustedError(
                    absl::StrCat(what, " is larger than the limit of ",
                                 FormatBytes(limit), "; send less at a time")));
}

absl::Status Call::CheckNotCancelled() const {
  if (absl::Now() >= deadline_) {
    return absl::DeadlineExceededError("the call outlasted Connect-Timeout-Ms");
  }
  return connection_.IsClosed() ? absl::CancelledError("the client went away")
                                : absl::OkStatus();
}

absl::Status Call::CheckNotStalled(absl::Duration waited, bool is_writing) {
  if (absl::Now() >= deadline_) return CheckNotCancelled();
  if (waited < timeouts_.stall_in_the_way() ||
      (waited < timeouts_.stall && !ticket_.IsInTheWay())) {
    return absl::OkStatus();
  }
  return Refuse(
      Refusal::kStalled,
      absl::UnavailableError(absl::StrCat(
          "the client has ", is_writing ? "read" : "sent", " less than ",
          FormatBytes(Connection::kProgressBytes), " in ",
          absl::FormatDuration(absl::Trunc(waited, absl::Milliseconds(100))),
          ", so the server ended the call")));
}

absl::Status Call::Run(absl::FunctionRef<absl::Status()> work) {
  const auto result = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = result->get_future();
  call_.lane.pool.Schedule(ticket_.caller(), [this, result, work] {
    const WaitLimit limit(WaitLimit::Before(deadline_));
    const absl::Status status = CheckNotCancelled();
    result->set_value(status.ok() ? work() : status);
  });
  return future.get();
}

absl::StatusOr<std::string> Call::ReadMessageBody(Request& request) {
  if (request.is_form()) {
    return InvalidArgument(request.path(),
                           " takes no form; send JSON, as with `curl -d`");
  }
  if (request.body_bytes() > kMaxMessageBytes) {
    return RefuseAsTooLarge("the body", kMaxMessageBytes);
  }
  std::string body;
  body.reserve(request.body_bytes().value_or(0));
  POSENC_RETURN_IF_ERROR(request.ReadBody([&](absl::string_view bytes) {
    call_.record.CountReceived(bytes.size());
    if (std::ssize(body) + std::ssize(bytes) > kMaxMessageBytes) {
      return RefuseAsTooLarge("the body", kMaxMessageBytes);
    }
    body.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  }));
  return body;
}

absl::Status Call::ParseJson(const std::string& json,
                             google::protobuf::Message& message) {
  POSENC_RETURN_IF_ERROR(ReserveForMessage(json.size(), kSwellingFromJson));
  return Run([&] { return FromJson(json, message); });
}

absl::StatusOr<std::string> Call::ToJson(
    const google::protobuf::Message& message) {
  POSENC_RETURN_IF_ERROR(
      ReserveForMessage(message.ByteSizeLong(), kSwellingToJson));
  std::string json;
  POSENC_RETURN_IF_ERROR(Run([&] {
    return google::protobuf::util::MessageToJsonString(message, &json).ok()
               ? absl::OkStatus()
               : absl::InternalError("the answer cannot be written as JSON");
  }));
  json += '\n';
  return json;
}

void Call::Send(Frame first, Requests more) {
  first_request_ = std::move(first);
  more_requests_ = std::move(more);
}

absl::Status Call::Step(std::optional<Frame>& response) {
  Job& job = **call_.job;
  if (job.state() == Job::State::kHasWork) return job.Work();
  if (job.state() == Job::State::kHasResponse) {
    POSENC_ASSIGN_OR_RETURN(response, job.NextResponse());
    return absl::OkStatus();
  }
  std::optional<Frame> request = std::exchange(first_request_, std::nullopt);
  if (!request.has_value() && more_requests_ != nullptr) {
    POSENC_ASSIGN_OR_RETURN(request, more_requests_());
  }
  return request.has_value() ? job.OnRequest(ShareFrame(*std::move(request)))
                             : job.OnRequestsEnd();
}

absl::StatusOr<std::optional<ScatteredBytes>> Call::Receive() {
  Job& job = **call_.job;
  std::optional<Frame> response;
  while (!response.has_value()) {
    if (job.state() == Job::State::kDone) return std::nullopt;
    POSENC_RETURN_IF_ERROR(ReserveWhatIsWanted());
    if (job.state() == Job::State::kHasResponse && absl::Now() < deadline_) {
      response = job.NextResponseAtOnce();
      if (response.has_value()) break;
    }
    POSENC_RETURN_IF_ERROR(Run([&] { return Step(response); }));
  }
  return ShareFrame(*std::move(response));
}

absl::StatusOr<ScatteredBytes> Call::ReceiveOne() {
  POSENC_ASSIGN_OR_RETURN(std::optional<ScatteredBytes> response, Receive());
  if (!response.has_value()) return absl::InternalError("no answer was made");
  return *std::move(response);
}

}  // namespace posenc::http
