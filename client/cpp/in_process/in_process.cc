#include "client/cpp/in_process/in_process.h"

#include <memory>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/transport.h"
#include "core/engine/engine.h"

namespace posenc {
namespace client_internal {
namespace {

class InProcessTransport
    : public Transport,
      public std::enable_shared_from_this<InProcessTransport> {
 public:
  explicit InProcessTransport(const EngineOptions& options)
      : engine_(options) {}

  Attempt Run(const Call& call, Send send, Receive receive) override {
    const WaitLimit limit(WaitLimit::Before(call.deadline));
    const std::unique_ptr<Job> job =
        engine_.Start(*Engine::FindMethod(call.path));
    absl::Status status;
    const auto wants_request = [&] {
      if (status.ok()) status = Advance(*job, call.deadline, receive);
      return status.ok() && job->state() == Job::State::kWantsRequest;
    };
    const absl::Status sent = send([&](Frame request) {
      if (wants_request()) status = job->OnRequest(Share(std::move(request)));
      return wants_request();
    });
    if (!sent.ok()) return {sent};
    if (wants_request()) status = job->OnRequestsEnd();
    return {status.ok() ? Advance(*job, call.deadline, receive) : status};
  }

  bool WaitUntilConnected(absl::Time deadline) override {
    return absl::Now() < deadline;
  }

 private:
  // Runs the job until it wants a request or is done.
  absl::Status Advance(Job& job, absl::Time deadline, Receive receive) {
    while (job.state() != Job::State::kDone) {
      if (absl::Now() >= deadline) return absl::DeadlineExceededError("");
      if (job.state() == Job::State::kWantsRequest) break;
      if (job.state() == Job::State::kHasWork) {
        POSENC_RETURN_IF_ERROR(job.Work());
      } else {
        POSENC_ASSIGN_OR_RETURN(Frame response, job.NextResponse());
        POSENC_RETURN_IF_ERROR(receive(Share(std::move(response))));
      }
    }
    return absl::OkStatus();
  }

  // A sink may keep a cached block for longer than its client lives, so the
  // bytes keep the engine alive.
  ScatteredBytes Share(Frame frame) {
    return ShareFrame(std::move(frame), shared_from_this());
  }

  Engine engine_;
};

}  // namespace
}  // namespace client_internal

Client InProcessClient(const InProcessOptions& options) {
  const EngineOptions engine = {
      .cache_bytes = options.cache_bytes,
      .store_directory =
          options.store_directory.value_or(DefaultStoreDirectory())};
  return Client(Endpoint{
      .name = "this process",
      .options = {.timeout = options.timeout},
      .transport =
          std::make_shared<client_internal::InProcessTransport>(engine)});
}

}  // namespace posenc
