#include "client/cpp/retry.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/text.h"

namespace posenc::client_internal {

Attempt Attempt::From(const grpc::Status& status) {
  // We report our own cancellations otherwise, so this one is a server's.
  return {
      .status = absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                             status.error_message()),
      .retryable = status.error_code() == grpc::UNAVAILABLE ||
                   status.error_code() == grpc::CANCELLED};
}

absl::Status WithRetries(
    const Endpoint& endpoint, absl::Time deadline,
    absl::FunctionRef<Attempt(grpc::ClientContext&)> attempt) {
  constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
  constexpr absl::Duration kLongestPause = absl::Seconds(1);
  absl::Duration pause = kFirstPause;
  absl::Time give_up = absl::InfiniteFuture();  // Until the first failure.
  bool reached = false;
  while (true) {
    grpc::ClientContext context;
    if (deadline != absl::InfiniteFuture()) {
      context.set_deadline(absl::ToChronoTime(deadline));
    }
    const Attempt result = attempt(context);
    if (absl::IsDeadlineExceeded(result.status) &&
        deadline != absl::InfiniteFuture()) {
      break;
    }
    if (!result.retryable) return result.status;
    if (result.made_progress) {
      reached = true;
      pause = kFirstPause;
      give_up = absl::Now() + endpoint.options.resume_timeout;
    } else if (give_up == absl::InfiniteFuture()) {
      give_up = absl::Now() + endpoint.options.connect_timeout;
    }

    const absl::Time stop = std::min(give_up, deadline);
    absl::BitGen random;
    absl::SleepFor(
        std::min(pause * absl::Uniform(random, 0.5, 1.0), stop - absl::Now()));
    pause = std::min(2 * pause, kLongestPause);
    // Waiting here also drives the channel's own attempts to reconnect.
    if (absl::Now() < stop &&
        endpoint.channel->WaitForConnected(absl::ToChronoTime(stop))) {
      continue;
    }
    if (deadline < give_up) break;
    if (absl::IsDataLoss(result.status)) return result.status;
    return absl::UnavailableError(absl::StrCat(
        reached ? "lost the server at " : "cannot reach a server at ",
        Quote(endpoint.name),
        "; check the address, and that posenc-server runs there (",
        result.status.message(), ")"));
  }
  return absl::DeadlineExceededError(absl::StrCat(
      "the call to ", Quote(endpoint.name), " did not finish in ",
      absl::FormatDuration(endpoint.options.timeout), "; raise the timeout"));
}

absl::Time DeadlineOf(const Endpoint& endpoint) {
  return absl::Now() + endpoint.options.timeout;
}

}  // namespace posenc::client_internal
