#include "server/switchboard.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/metadata.h"

namespace posenc {
namespace {

constexpr int kImpatience = 10;

std::optional<absl::string_view> MetadataOf(
    const grpc::CallbackServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return std::nullopt;
  return absl::string_view(found->second.data(), found->second.size());
}

int64_t BytesFor(CallKind kind) {
  if (kind == CallKind::kSmall) return kSmallCallBytes;
  return kind == CallKind::kDownload ? kDownloadBytes : kUploadBytes;
}

absl::Duration TimerPause(const Timeouts& timeouts) {
  return std::clamp(std::min(timeouts.queue, timeouts.stall / kImpatience) / 4,
                    absl::Milliseconds(5), absl::Milliseconds(100));
}

}  // namespace

Switchboard::Switchboard(const Budget& budget, Timeouts timeouts,
                         const AccessPolicy& access, Metrics& metrics)
    : timeouts_(timeouts),
      access_(access),
      metrics_(metrics),
      streams_(budget.streams, budget.threads),
      small_calls_(budget.small_calls, budget.threads),
      timer_(absl::ToChronoNanoseconds(TimerPause(timeouts)),
             [this] { CheckCalls(); }) {}

JobReactor* Switchboard::Answer(const Route& route,
                                const Metrics::OfMethod& method,
                                grpc::CallbackServerContext& context) {
  const auto new_job = [&]() -> absl::StatusOr<std::unique_ptr<Job>> {
    POSENC_RETURN_IF_ERROR(
        access_.Check(MetadataOf(context, kAuthorizationKey), route.right));
    return route.new_job();
  };
  const bool is_small = route.kind == CallKind::kSmall;
  const std::shared_ptr<JobReactor> reactor = JobReactor::Start(
      new_job(), is_small ? small_calls_ : streams_, BytesFor(route.kind),
      CallRecord(metrics_, method, context.peer(),
                 MetadataOf(context, kRequestIdKey)),
      context);
  const std::lock_guard lock(mutex_);
  calls_.push_back({reactor, is_small});
  return reactor.get();
}

void Switchboard::CheckCalls() {
  std::unique_lock lock(mutex_);
  std::erase_if(calls_,
                [](const OpenCall& call) { return call.reactor.expired(); });
  const std::vector<OpenCall> calls = calls_;
  lock.unlock();

  const auto patience_at = [&](const Admission::Load& load) -> Patience {
    return {absl::ToChronoNanoseconds(timeouts_.queue),
            absl::ToChronoNanoseconds(timeouts_.stall /
                                      (load.waiting > 0 ? kImpatience : 1))};
  };
  const Patience with_streams = patience_at(streams());
  const Patience with_small_calls = patience_at(small_calls());
  for (const OpenCall& call : calls) {
    if (const std::shared_ptr<JobReactor> reactor = call.reactor.lock()) {
      reactor->CheckPatience(call.is_small ? with_small_calls : with_streams);
    }
  }
}

}  // namespace posenc
