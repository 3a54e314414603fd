#include "server/job_reactor.h"

#include <array>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "core/base/text.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "spdlog/spdlog.h"

namespace posenc {
namespace {

// The payload goes by reference: its slice keeps it alive until it is sent.
grpc::ByteBuffer ToByteBuffer(Frame frame) {
  std::array<grpc::Slice, 2> slices = {grpc::Slice(frame.head)};
  if (frame.payload.size() == 0) return {slices.data(), 1};
  auto* payload = new SharedBytes(std::move(frame.payload));
  slices[1] = grpc::Slice(
      const_cast<std::byte*>(payload->data()), payload->size(),
      [](void* owner) { delete static_cast<SharedBytes*>(owner); }, payload);
  return {slices.data(), slices.size()};
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          absl::StrCat(status.message())};
}

// Every event, from gRPC or from a worker, updates the state and calls Pump().
// One thread at a time pumps, and only it starts operations. That keeps gRPC's
// rules: one read and one write at a time, no Finish during a write, and
// nothing after Finish.
class JobReactor : public RawReactor {
 public:
  JobReactor(std::unique_ptr<Job> job, WorkerPool& pool, std::string method,
             std::string peer)
      : job_(std::move(job)),
        pool_(pool),
        method_(std::move(method)),
        peer_(std::move(peer)) {}

  void Start(std::shared_ptr<JobReactor> self) {
    self_ = std::move(self);
    Pump(Lock(mutex_));
  }

  void OnReadDone(bool ok) override {
    Lock lock(mutex_);
    inbox_ = ok ? Inbox::kFull : Inbox::kEnded;
    Pump(std::move(lock));
  }

  void OnWriteDone(bool ok) override {
    Lock lock(mutex_);
    writing_ = false;
    outbox_.pop_front();
    if (!ok) error_.Update(absl::CancelledError("the client went away"));
    Pump(std::move(lock));
  }

  void OnCancel() override {
    Lock lock(mutex_);
    error_.Update(absl::CancelledError("cancelled, or past its deadline"));
    Pump(std::move(lock));
  }

  void OnDone() override {
    // Declared first, so that the last reference goes after the lock.
    std::shared_ptr<JobReactor> self;
    const Lock lock(mutex_);
    self = std::move(self_);
    const std::chrono::duration<double, std::milli> elapsed =
        Clock::now() - start_;
    spdlog::log(error_.ok() ? spdlog::level::debug : spdlog::level::info,
                "{} from {}: {} sent in {:.1f} ms: {}", method_,
                Printable(peer_), FormatBytes(response_bytes_), elapsed.count(),
                Printable(error_.ToString()));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  // One is sent while the next is made.
  static constexpr size_t kMaxResponses = 2;

  enum class Inbox { kEmpty, kReading, kFull, kEnded };

  void Pump(Lock lock) {
    if (std::exchange(pumping_, true)) return;
    while (!finished_ && StartSomething(lock)) lock.lock();
    pumping_ = false;
  }

  // If an operation is due, unlocks, starts it and returns true.
  bool StartSomething(Lock& lock) {
    const bool job_done = job_state_ == Job::State::kDone;
    if (!error_.ok() || (job_done && outbox_.empty())) {
      if (writing_) return false;
      finished_ = true;
      const grpc::Status status = ToGrpcStatus(error_);
      lock.unlock();
      Finish(status);
    } else if (!writing_ && !outbox_.empty()) {
      writing_ = true;
      const grpc::ByteBuffer* response = &outbox_.front();
      const bool last = finished_ = job_done && outbox_.size() == 1;
      lock.unlock();
      if (last) {
        StartWriteAndFinish(response, {}, grpc::Status::OK);
      } else {
        StartWrite(response);
      }
    } else if (!stepping_ && CanStep()) {
      stepping_ = true;
      std::shared_ptr<JobReactor> self = self_;
      lock.unlock();
      pool_.Schedule([self = std::move(self)] { self->Step(); });
    } else if (inbox_ == Inbox::kEmpty && !job_done) {
      inbox_ = Inbox::kReading;
      lock.unlock();
      StartRead(&request_);
    } else {
      return false;
    }
    return true;
  }

  bool CanStep() const {
    if (job_state_ == Job::State::kHasWork) return true;
    if (job_state_ == Job::State::kHasResponse) {
      return outbox_.size() < kMaxResponses;
    }
    return job_state_ == Job::State::kWantsRequest &&
           (inbox_ == Inbox::kFull || inbox_ == Inbox::kEnded);
  }

  // Runs on the pool.
  void Step() {
    Lock lock(mutex_);
    if (!error_.ok()) return;
    const bool responds = job_state_ == Job::State::kHasResponse;
    const bool works = job_state_ == Job::State::kHasWork;
    const bool takes_request = !responds && !works && inbox_ == Inbox::kFull;
    lock.unlock();

    absl::Status status;
    std::optional<grpc::ByteBuffer> response;
    if (responds) {
      absl::StatusOr<Frame> frame = job_->NextResponse();
      status = frame.status();
      if (frame.ok()) response = ToByteBuffer(*std::move(frame));
    } else if (works) {
      status = job_->Work();
    } else {
      status = takes_request ? DeliverRequest() : job_->OnRequestsEnd();
    }

    lock.lock();
    stepping_ = false;
    error_.Update(status);
    job_state_ = job_->state();
    if (takes_request) inbox_ = Inbox::kEmpty;
    if (response.has_value()) {
      response_bytes_ += response->Length();
      outbox_.emplace_back().Swap(&*response);
    }
    Pump(std::move(lock));
  }

  absl::Status DeliverRequest() {
    grpc::ByteBuffer request;
    request.Swap(&request_);
    grpc::ProtoBufferReader bytes(&request);
    return job_->OnRequest(bytes);
  }

  const std::unique_ptr<Job> job_;  // Used only by the step in progress.
  WorkerPool& pool_;
  const std::string method_;
  const std::string peer_;
  const Clock::time_point start_ = Clock::now();

  // gRPC's while inbox_ is kReading, and the step's while it is kFull.
  grpc::ByteBuffer request_;

  std::mutex mutex_;                  // Guards all below.
  std::shared_ptr<JobReactor> self_;  // Until OnDone. A step holds its own.
  Job::State job_state_ = Job::State::kWantsRequest;
  Inbox inbox_ = Inbox::kEmpty;
  std::deque<grpc::ByteBuffer> outbox_;  // The front is the one being written.
  absl::Status error_;
  int64_t response_bytes_ = 0;
  bool pumping_ = false;
  bool stepping_ = false;
  bool writing_ = false;
  bool finished_ = false;
};

}  // namespace

RawReactor* StartJobReactor(std::unique_ptr<Job> job, WorkerPool& pool,
                            grpc::CallbackServerContext& context,
                            std::string method) {
  const auto reactor = std::make_shared<JobReactor>(
      std::move(job), pool, std::move(method), context.peer());
  reactor->Start(reactor);
  return reactor.get();
}

}  // namespace posenc
