#include "client/cpp/retry.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cpp/proxy.h"
#include "core/base/metadata.h"
#include "core/base/text.h"

namespace posenc::client_internal {
namespace {

absl::Status Prepare(const Endpoint& endpoint, absl::Time deadline,
                     grpc::ClientContext& context) {
  if (deadline != absl::InfiniteFuture()) {
    context.set_deadline(absl::ToChronoTime(deadline));
  }
  const std::string token = endpoint.options.token.value_or("");
  if (token.empty()) return absl::OkStatus();
  // gRPC would abort.
  if (!absl::c_all_of(token, absl::ascii_isgraph)) {
    return InvalidArgument(
        "the token has a space or a character that is not ASCII; set "
        "POSENC_TOKEN to the token alone");
  }
  context.AddMetadata(kAuthorizationKey, "Bearer " + token);
  return absl::OkStatus();
}

// How long an overloaded server asked us to stay away.
std::optional<absl::Duration> RetryDelayOf(const grpc::ClientContext& context) {
  const auto& trailer = context.GetServerTrailingMetadata();
  const auto found = trailer.find(kRetryDelayKey);
  uint32_t milliseconds = 0;
  if (found == trailer.end() ||
      !absl::SimpleAtoi({found->second.data(), found->second.size()},
                        &milliseconds)) {
    return std::nullopt;
  }
  return absl::Milliseconds(milliseconds);
}

absl::Status TimedOut(const Endpoint& endpoint, absl::string_view why) {
  return absl::DeadlineExceededError(absl::StrCat(
      "the call to ", Quote(endpoint.name), " did not finish in ",
      absl::FormatDuration(endpoint.options.timeout), "; raise the timeout",
      why.empty() ? "" : absl::StrCat(" (", why, ")"),
      ProxyAdvice(endpoint.name)));
}

// The waits between the attempts of one call.
class Retrier {
 public:
  Retrier(const Endpoint& endpoint, absl::Time deadline)
      : endpoint_(endpoint), deadline_(deadline) {}

  // Returns when it is time for the next attempt, or fails if there is none.
  absl::Status WaitAfter(const Attempt& last,
                         std::optional<absl::Duration> retry_delay) {
    if (last.made_progress) overloaded_until_ = absl::InfiniteFuture();
    if (last.made_progress || retry_delay.has_value()) {
      reached_ = true;
      pause_ = kFirstPause;
      give_up_ = absl::InfiniteFuture();
    }
    return retry_delay.has_value() ? WaitForRoom(last.status, *retry_delay)
                                   : WaitForServer(last.status);
  }

 private:
  static constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
  static constexpr absl::Duration kLongestPause = absl::Seconds(1);

  absl::Status WaitForRoom(const absl::Status& refusal, absl::Duration delay) {
    const absl::Time now = absl::Now();
    overloaded_until_ =
        std::min(overloaded_until_, now + endpoint_.options.overload_timeout);
    const absl::Time next = now + delay * absl::Uniform(random_, 1.0, 1.5);
    if (next >= deadline_) return TimedOut(endpoint_, refusal.message());
    if (next >= overloaded_until_) {
      return absl::UnavailableError(absl::StrCat(
          "the server at ", Quote(endpoint_.name), " has been overloaded for ",
          absl::FormatDuration(endpoint_.options.overload_timeout),
          "; give it more memory or more replicas"));
    }
    absl::SleepFor(next - now);
    return absl::OkStatus();
  }

  absl::Status WaitForServer(const absl::Status& failure) {
    const ClientOptions& options = endpoint_.options;
    give_up_ =
        std::min(give_up_, absl::Now() + (reached_ ? options.resume_timeout
                                                   : options.connect_timeout));
    const absl::Time stop = std::min(give_up_, deadline_);
    absl::SleepFor(std::min(pause_ * absl::Uniform(random_, 0.5, 1.0),
                            stop - absl::Now()));
    pause_ = std::min(2 * pause_, kLongestPause);
    if (WaitUntilConnected(endpoint_, stop)) return absl::OkStatus();
    if (deadline_ < give_up_) return TimedOut(endpoint_, failure.message());
    if (absl::IsDataLoss(failure)) return failure;
    return absl::UnavailableError(absl::StrCat(
        reached_ ? "lost the server at " : "cannot reach a server at ",
        Quote(endpoint_.name),
        "; check the address, that posenc-server runs there, and that both "
        "sides agree on TLS (",
        failure.message(), ")", ProxyAdvice(endpoint_.name)));
  }

  const Endpoint& endpoint_;
  const absl::Time deadline_;
  absl::Time give_up_ = absl::InfiniteFuture();
  absl::Time overloaded_until_ = absl::InfiniteFuture();
  absl::Duration pause_ = kFirstPause;
  bool reached_ = false;
  absl::BitGen random_;
};

}  // namespace

Attempt Attempt::Damaged(absl::string_view what) {
  return {.status = absl::DataLossError(absl::StrCat(
              what,
              " keeps arriving with a wrong checksum; check the network, and "
              "the memory of this machine and of the server")),
          .retryable = true};
}

Attempt Attempt::From(const grpc::Status& status) {
  // A damaged store has the same code, but another attempt would not help
  // there.
  if (status.error_code() == grpc::DATA_LOSS &&
      absl::StrContains(status.error_message(), ".checksum at row ")) {
    return Damaged("the upload");
  }
  // A server's gRPC that runs out of buffers resets any stream, guilty or not.
  const bool was_shed =
      status.error_code() == grpc::RESOURCE_EXHAUSTED &&
      (absl::StrContains(status.error_message(), "RST_STREAM") ||
       absl::StrContains(status.error_message(), "Buffers full"));
  // We report our own cancellations otherwise, so this one is a server's.
  return {
      .status = absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                             status.error_message()),
      .retryable = status.error_code() == grpc::UNAVAILABLE ||
                   status.error_code() == grpc::CANCELLED || was_shed};
}

absl::Status WithRetries(
    const Endpoint& endpoint, absl::Time deadline,
    absl::FunctionRef<Attempt(grpc::ClientContext&)> attempt) {
  std::optional<Retrier> retrier;  // Seeding its jitter takes time.
  while (true) {
    grpc::ClientContext context;
    POSENC_RETURN_IF_ERROR(Prepare(endpoint, deadline, context));
    const Attempt result = attempt(context);
    if (absl::IsDeadlineExceeded(result.status) &&
        deadline != absl::InfiniteFuture()) {
      return TimedOut(endpoint, "");
    }
    if (!result.retryable) return result.status;
    if (!retrier.has_value()) retrier.emplace(endpoint, deadline);
    POSENC_RETURN_IF_ERROR(retrier->WaitAfter(result, RetryDelayOf(context)));
  }
}

absl::Time DeadlineOf(const Endpoint& endpoint) {
  return absl::Now() + endpoint.options.timeout;
}

}  // namespace posenc::client_internal
