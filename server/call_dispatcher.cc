#include "server/call_dispatcher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/metadata.h"

namespace posenc {
namespace {

std::optional<absl::string_view> MetadataOf(
    const grpc::CallbackServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return std::nullopt;
  return absl::string_view(found->second.data(), found->second.size());
}

int64_t BytesFor(Method::Kind kind) {
  if (kind == Method::Kind::kSmall) return kSmallCallBytes;
  return kind == Method::Kind::kDownload ? kDownloadBytes : kUploadBytes;
}

absl::Duration TimeoutCheckInterval(const Timeouts& timeouts) {
  return std::clamp(std::min(timeouts.queue, timeouts.stall_in_the_way()) / 4,
                    absl::Milliseconds(5), absl::Milliseconds(100));
}

}  // namespace

CallDispatcher::CallDispatcher(Engine& engine, const Budget& budget,
                               Timeouts timeouts, const AccessPolicy& access,
                               Metrics& metrics)
    : engine_(engine),
      budget_(budget),
      timeouts_(timeouts),
      access_(access),
      metrics_(metrics),
      streams_(budget.streams, budget.threads),
      small_calls_(budget.small_calls, budget.threads),
      timer_(absl::ToChronoNanoseconds(TimeoutCheckInterval(timeouts)),
             [this] { CheckCalls(); }) {
  for (const Method& method : Engine::Methods()) {
    method_metrics_.emplace(&method,
                            metrics.AddMethod(absl::StrCat(method.name())));
  }
}

NewCall CallDispatcher::Open(const Method& method, std::string peer,
                             std::optional<absl::string_view> authorization,
                             std::optional<absl::string_view> request_id) {
  const auto new_job = [&]() -> absl::StatusOr<std::unique_ptr<Job>> {
    POSENC_RETURN_IF_ERROR(access_.Check(
        authorization, method.writes ? Permission::kWrite : Permission::kRead));
    return engine_.Start(method);
  };
  return {new_job(),
          method.kind == Method::Kind::kSmall ? small_calls_ : streams_,
          BytesFor(method.kind),
          CallRecord(metrics_, method_metrics_.at(&method), std::move(peer),
                     request_id)};
}

grpc::ServerGenericBidiReactor* CallDispatcher::CreateReactor(
    grpc::GenericCallbackServerContext* context) {
  const Method* const method = Engine::FindMethod(context->method());
  // The base class answers UNIMPLEMENTED.
  if (method == nullptr) return CallbackGenericService::CreateReactor(context);

  NewCall call =
      Open(*method, context->peer(), MetadataOf(*context, kAuthorizationKey),
           MetadataOf(*context, kRequestIdKey));
  const std::shared_ptr<JobReactor> reactor = JobReactor::Start(
      std::move(call.job), call.lane, budget_.WithWindow(call.bytes),
      std::move(call.record), *context);
  const std::lock_guard lock(mutex_);
  calls_.push_back(reactor);
  return reactor.get();
}

void CallDispatcher::CheckCalls() {
  std::unique_lock lock(mutex_);
  std::erase_if(calls_, [](const auto& call) { return call.expired(); });
  const std::vector<std::weak_ptr<JobReactor>> calls = calls_;
  lock.unlock();
  for (const std::weak_ptr<JobReactor>& call : calls) {
    if (const auto reactor = call.lock()) reactor->CheckTimeouts(timeouts_);
  }
}

}  // namespace posenc
