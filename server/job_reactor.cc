#include "server/job_reactor.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "core/base/metadata.h"
#include "core/engine/engine.h"
#include "grpc/grpc.h"
#include "server/limits/budget.h"
#include "server/refusal_errors.h"
#include "wire/byte_buffers.h"

namespace posenc {
namespace {

// Every event, from gRPC, a worker, the admission or the timer, updates the
// state and calls Pump(). One thread at a time pumps, and only it starts
// operations. That keeps gRPC's rules: one read and one write at a time, no
// Finish during a write, and nothing after Finish.
class PumpingReactor : public JobReactor {
 public:
  PumpingReactor(Lane& lane, int64_t bytes, CallRecord record,
                 grpc::CallbackServerContext& context)
      : lane_(lane),
        context_(context),
        wait_limit_(WaitLimit::Before(absl::FromChrono(context.deadline()))),
        record_(std::move(record)),
        base_bytes_(bytes),
        wanted_bytes_(bytes) {}

  void Begin(const std::shared_ptr<PumpingReactor>& self,
             absl::StatusOr<std::unique_ptr<Job>> job) {
    context_.AddTrailingMetadata(kRequestIdKey, record_.request_id());
    Lock lock(mutex_);
    self_ = self;
    if (job.ok()) {
      job_ = *std::move(job);
      ticket_.emplace(lane_.admission, Caller::OfPeer(record_.peer()),
                      [weak = std::weak_ptr(self)] {
                        if (const auto self = weak.lock()) self->OnGranted();
                      });
    } else {
      Refuse(absl::IsUnauthenticated(job.status()) ? Refusal::kUnauthenticated
                                                   : Refusal::kPermissionDenied,
             job.status());
    }
    Pump(std::move(lock));
  }

  void OnReadDone(bool ok) override {
    Lock lock(mutex_);
    inbox_ = ok ? Inbox::kFull : Inbox::kEnded;
    if (ok) record_.CountReceived(request_.Length());
    if (ok && ++requests_ == 1) {
      wanted_bytes_ = base_bytes_ = std::min(
          base_bytes_ + SwollenBytes(request_.Length(), kSwellingFromProto),
          lane_.admission.most_for_one_call());
    }
    Progress(std::move(lock));
  }

  void OnWriteDone(bool ok) override {
    Lock lock(mutex_);
    writing_ = false;
    outbox_.pop_front();
    if (!ok) error_.Update(absl::CancelledError("the client went away"));
    Progress(std::move(lock));
  }

  void OnCancel() override {
    Lock lock(mutex_);
    error_.Update(absl::CancelledError("cancelled, or past its deadline"));
    Pump(std::move(lock));
  }

  void OnDone() override {
    // Declared first, so that the last reference goes after the lock.
    std::shared_ptr<PumpingReactor> self;
    const Lock lock(mutex_);
    self = std::move(self_);
    record_.End(error_);
  }

  void CheckTimeouts(const Timeouts& timeouts) override {
    Lock lock(mutex_);
    if (self_ == nullptr || !ticket_.has_value() || stepping_) return;
    const absl::Duration waited =
        absl::FromChrono(Clock::now() - last_progress_);
    absl::Duration limit =
        queued_ ? timeouts.queue : timeouts.stall_in_the_way();
    if (!queued_ && waited >= limit && !ticket_->IsInTheWay()) {
      limit = timeouts.stall;
    }
    if (waited < limit) return;
    last_progress_ = Clock::now();
    if (queued_) {
      RefuseAsOverloaded(Refusal::kQueueTimeout);
    } else {
      Refuse(Refusal::kStalled,
             absl::UnavailableError(
                 absl::StrCat("the client has ", writing_ ? "read" : "sent",
                              " nothing for ", absl::FormatDuration(limit),
                              ", so the server ended the call; resume it")));
    }
    if (writing_) return CancelAndUnlock(lock);
    Pump(std::move(lock));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  // One is sent while the next is made.
  static constexpr size_t kMaxResponses = 2;

  enum class Inbox { kEmpty, kReading, kFull, kEnded };

  void Progress(Lock lock) {
    if (!queued_) last_progress_ = Clock::now();
    Pump(std::move(lock));
  }

  void Pump(Lock lock) {
    if (std::exchange(pumping_, true)) return;
    while (!finished_ && StartSomething(lock)) lock.lock();
    pumping_ = false;
  }

  // If an operation is due, unlocks, starts it and returns true. A write comes
  // after those that can overlap it, because starting one copies it to the
  // socket.
  bool StartSomething(Lock& lock) {
    const bool job_done = job_state_ == Job::State::kDone;
    const bool has_room = wanted_bytes_ <= granted_bytes_;
    if (!error_.ok() || (job_done && outbox_.empty())) {
      if (writing_) return false;
      FinishAndUnlock(lock);
    } else if (has_room && !stepping_ && CanStep()) {
      StartStepAndUnlock(lock);
    } else if (has_room && inbox_ == Inbox::kEmpty && ShouldRead()) {
      inbox_ = Inbox::kReading;
      lock.unlock();
      StartRead(&request_);
    } else if (!writing_ && !outbox_.empty()) {
      WriteAndUnlock(lock);
    } else if (!has_room && !queued_ && !job_done) {
      queued_ = true;
      const int64_t bytes = wanted_bytes_;
      lock.unlock();
      Reserve(bytes);
    } else {
      return false;
    }
    return true;
  }

  void WriteAndUnlock(Lock& lock) {
    writing_ = true;
    const grpc::ByteBuffer* response = &outbox_.front();
    record_.CountSent(response->Length());
    const bool last = finished_ =
        job_state_ == Job::State::kDone && outbox_.size() == 1;
    lock.unlock();
    if (last) {
      StartWriteAndFinish(response, {}, grpc::Status::OK);
    } else {
      StartWrite(response);
    }
  }

  void FinishAndUnlock(Lock& lock) {
    finished_ = true;
    if (retry_delay_.has_value()) {
      context_.AddTrailingMetadata(kRetryDelayKey,
                                   std::to_string(retry_delay_->count()));
    }
    const grpc::Status status(static_cast<grpc::StatusCode>(error_.code()),
                              absl::StrCat(error_.message()));
    lock.unlock();
    Finish(status);
  }

  // Finish would wait for the write, and TryCancel cannot say why.
  void CancelAndUnlock(Lock& lock) {
    const absl::Status status = error_;
    grpc_call* const call = context_.c_call();
    grpc_call_ref(call);  // OnDone may come as soon as we unlock.
    lock.unlock();
    grpc_call_cancel_with_status(
        call, static_cast<grpc_status_code>(status.code()),
        absl::StrCat(status.message()).c_str(), nullptr);
    grpc_call_unref(call);
  }

  // Runs within Pump(), unlocked.
  void Reserve(int64_t bytes) {
    const Admission::Answer answer = ticket_->Reserve(bytes);
    if (answer == Admission::Answer::kGranted) return OnGranted();
    const Lock lock(mutex_);
    if (answer == Admission::Answer::kQueueFull) {
      RefuseAsOverloaded(Refusal::kQueueFull);
    } else if (answer == Admission::Answer::kNeverFits) {
      Refuse(Refusal::kTooLarge, NeverFitsError(bytes, lane_.admission));
    }
  }

  void OnGranted() {
    Lock lock(mutex_);
    queued_ = false;
    granted_bytes_ = wanted_bytes_;
    Progress(std::move(lock));
  }

  void Refuse(Refusal reason, absl::Status status) {
    if (!error_.ok()) return;
    record_.CountRefusal(reason);
    error_ = std::move(status);
  }

  void RefuseAsOverloaded(Refusal reason) {
    if (!error_.ok()) return;
    retry_delay_ = lane_.admission.NextRetryDelay();
    Refuse(reason, OverloadedError(*retry_delay_));
  }

  // Once a job has wanted a second request, each next one arrives while it
  // works on the last.
  bool ShouldRead() const {
    if (job_state_ == Job::State::kDone) return false;
    return requests_ > 1 ||
           (job_state_ == Job::State::kWantsRequest && !stepping_);
  }

  bool CanStep() const {
    if (job_state_ == Job::State::kHasWork) return true;
    if (job_state_ == Job::State::kHasResponse) {
      return outbox_.size() < kMaxResponses;
    }
    return job_state_ == Job::State::kWantsRequest &&
           (inbox_ == Inbox::kFull || inbox_ == Inbox::kEnded);
  }

  // A step that takes only microseconds is not worth waking a worker for.
  void StartStepAndUnlock(Lock& lock) {
    stepping_ = true;
    if (job_state_ == Job::State::kWantsRequest && inbox_ == Inbox::kFull) {
      taken_ = TakeBytes(request_);
      inbox_ = Inbox::kEmpty;
    }
    if (StepAtOnce(lock)) {
      stepping_ = false;
      last_progress_ = Clock::now();
      return lock.unlock();
    }
    std::shared_ptr<PumpingReactor> self = self_;
    lock.unlock();
    lane_.pool.Schedule(ticket_->caller(),
                        [self = std::move(self)] { self->Step(); });
  }

  bool StepAtOnce(Lock& lock) {
    if (taken_.has_value() && job_->TakesAtOnce(taken_->size())) {
      AdvanceJob(lock);
      return true;
    }
    if (job_state_ != Job::State::kHasResponse) return false;
    lock.unlock();
    std::optional<Frame> response = job_->NextResponseAtOnce();
    lock.lock();
    if (!response.has_value()) return false;
    NoteStep(absl::OkStatus(), std::move(response));
    return true;
  }

  // Runs on the pool.
  void Step() {
    const WaitLimit limit(wait_limit_);
    Lock lock(mutex_);
    const bool takes_request = taken_.has_value();
    if (error_.ok()) AdvanceJob(lock);
    // A request's first answer does not wait for a second turn, and is made
    // while the request is in this processor's cache.
    if (takes_request && error_.ok() &&
        job_state_ == Job::State::kHasResponse && CanStep() &&
        wanted_bytes_ <= granted_bytes_) {
      AdvanceJob(lock);
    }
    stepping_ = false;
    Progress(std::move(lock));
  }

  // Makes the one call that the job wants, unlocked meanwhile.
  void AdvanceJob(Lock& lock) {
    const Job::State state = job_state_;
    lock.unlock();

    absl::Status status;
    std::optional<Frame> response;
    if (state == Job::State::kHasResponse) {
      absl::StatusOr<Frame> frame = job_->NextResponse();
      status = frame.status();
      if (frame.ok()) response = *std::move(frame);
    } else if (state == Job::State::kHasWork) {
      status = job_->Work();
    } else if (taken_.has_value()) {
      status = job_->OnRequest(*std::exchange(taken_, std::nullopt));
    } else {
      status = job_->OnRequestsEnd();
    }

    lock.lock();
    NoteStep(status, std::move(response));
  }

  void NoteStep(const absl::Status& status, std::optional<Frame> response) {
    error_.Update(status);
    job_state_ = job_->state();
    wanted_bytes_ = base_bytes_ + job_->memory_bytes();
    if (!response.has_value()) return;
    grpc::ByteBuffer message = ToByteBuffer(*std::move(response));
    outbox_.emplace_back().Swap(&message);
  }

  Lane& lane_;
  grpc::CallbackServerContext& context_;  // Until OnDone.
  const absl::Time wait_limit_;

  // Declared first, so that it is given back after the memory is.
  std::optional<Admission::Ticket> ticket_;

  // Used only by the step in progress.
  std::unique_ptr<Job> job_;
  std::optional<ScatteredBytes> taken_;  // The request that it is to deliver.

  grpc::ByteBuffer request_;  // gRPC's while inbox_ is kReading.

  std::mutex mutex_;                      // Guards all below.
  std::shared_ptr<PumpingReactor> self_;  // Until OnDone. A step holds its own.
  CallRecord record_;
  Job::State job_state_ = Job::State::kWantsRequest;
  Inbox inbox_ = Inbox::kEmpty;
  std::deque<grpc::ByteBuffer> outbox_;  // The front is the one being written.
  absl::Status error_;
  std::optional<std::chrono::milliseconds> retry_delay_;
  Clock::time_point last_progress_ = Clock::now();
  int64_t base_bytes_;
  int64_t wanted_bytes_;
  int64_t granted_bytes_ = 0;
  int64_t requests_ = 0;  // That have arrived.
  bool pumping_ = false;
  bool queued_ = false;
  bool stepping_ = false;
  bool writing_ = false;
  bool finished_ = false;
};

}  // namespace

std::shared_ptr<JobReactor> JobReactor::Start(
    absl::StatusOr<std::unique_ptr<Job>> job, Lane& lane, int64_t bytes,
    CallRecord record, grpc::CallbackServerContext& context) {
  const auto reactor =
      std::make_shared<PumpingReactor>(lane, bytes, std::move(record), context);
  reactor->Begin(reactor, std::move(job));
  return reactor;
}

}  // namespace posenc
