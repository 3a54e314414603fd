#include "client/cpp/retry.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cpp/proxy.h"
#include "core/base/limits.h"
#include "core/base/metadata.h"
#include "core/base/text.h"

namespace posenc::client_internal {
namespace {

absl::Status TimedOut(const Endpoint& endpoint, absl::string_view why) {
  return absl::DeadlineExceededError(absl::StrCat(
      "the call to ", Quote(endpoint.name), " did not finish in ",
      absl::FormatDuration(endpoint.options.timeout), "; raise the timeout",
      why.empty() ? "" : absl::StrCat(" (", why, ")"),
      endpoint.channel != nullptr ? ProxyAdvice(endpoint.name) : ""));
}

// The waits between the attempts of one call.
class Retrier {
 public:
  Retrier(const Endpoint& endpoint, absl::Time deadline)
      : endpoint_(endpoint), deadline_(deadline) {}

  // Returns when it is time for the next attempt, or fails if there is none.
  absl::Status WaitAfter(const Attempt& last) {
    const std::optional<absl::Duration>& retry_delay = last.retry_delay;
    if (last.made_progress) {
      overloaded_until_ = store_down_until_ = absl::InfiniteFuture();
    }
    if (absl::StartsWith(last.status.message(), kStoreOutage)) {
      return WaitForStore(last.status);
    }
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

  // The server is up. A last attempt needs time for its error to arrive.
  absl::Status WaitForStore(const absl::Status& outage) {
    const absl::Time now = absl::Now();
    store_down_until_ =
        std::min(store_down_until_, now + endpoint_.options.connect_timeout);
    if (now >= std::min(store_down_until_, deadline_ - 2 * kLongestPause)) {
      return outage;
    }
    absl::SleepFor(kLongestPause * absl::Uniform(random_, 0.5, 1.0));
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
    if (endpoint_.transport->WaitUntilConnected(stop)) return absl::OkStatus();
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
  absl::Time store_down_until_ = absl::InfiniteFuture();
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

absl::Status WithRetries(const Endpoint& endpoint, absl::Time deadline,
                         absl::FunctionRef<Attempt()> attempt) {
  std::optional<Retrier> retrier;  // Seeding its jitter takes time.
  while (true) {
    const Attempt result = attempt();
    if (absl::IsDeadlineExceeded(result.status) &&
        deadline != absl::InfiniteFuture()) {
      return TimedOut(endpoint, "");
    }
    if (!result.retryable) return result.status;
    if (!retrier.has_value()) retrier.emplace(endpoint, deadline);
    POSENC_RETURN_IF_ERROR(retrier->WaitAfter(result));
  }
}

Attempt RunOnce(const Endpoint& endpoint, const Call& call, Send send,
                Receive receive) {
  const auto send_within_limit = [&](Write write) {
    int64_t largest = 0;
    POSENC_RETURN_IF_ERROR(send([&](Frame request) {
      largest = std::max<int64_t>(
          largest,
          request.head.size() + request.payload.size() + request.tail.size());
      return largest <= kMaxMessageBytes && write(std::move(request));
    }));
    if (largest <= kMaxMessageBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "the request takes ", FormatBytes(largest), ", and the limit is ",
        FormatBytes(kMaxMessageBytes), "; shorten the longest list in it"));
  };
  return endpoint.transport->Run(call, send_within_limit, receive);
}

Attempt RunUnaryOnce(const Endpoint& endpoint, const char* path,
                     absl::Time deadline,
                     const google::protobuf::Message& request,
                     google::protobuf::Message& response) {
  const auto send = [&](Write write) {
    write(MessageFrame(request));
    return absl::OkStatus();
  };
  return RunOnce(endpoint, {path, Call::Kind::kUnary, deadline}, send,
                 [&](const ScatteredBytes& bytes) {
                   return ParseResponse(bytes, response);
                 });
}

absl::Status ParseResponse(const ScatteredBytes& bytes,
                           google::protobuf::Message& response) {
  if (ParseMessage(bytes, response)) return absl::OkStatus();
  return MalformedResponse("a message cannot be parsed");
}

absl::Status MalformedResponse(absl::string_view problem) {
  return absl::InternalError(
      absl::StrCat("the server's answer is malformed: ", problem));
}

absl::Time DeadlineOf(const Endpoint& endpoint) {
  return absl::Now() + endpoint.options.timeout;
}

}  // namespace posenc::client_internal
