// The work of one call, apart from any transport.

#ifndef POSENC_CORE_ENGINE_JOB_H_
#define POSENC_CORE_ENGINE_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/tensor/frame.h"
#include "core/tensor/scattered_bytes.h"
#include "google/protobuf/message.h"

namespace posenc {

// A state machine that turns requests into responses. Its driver asks state()
// and makes the matching call, from one thread at a time, until the job is done
// or a call fails; that error is the status of the whole call.
//
// Each step does about a chunk's work and may block. So a driver applies
// back-pressure by waiting between steps, and cancels by destroying the job.
class Job {
 public:
  enum class State {
    kWantsRequest,  // Call OnRequest() or OnRequestsEnd().
    kHasResponse,   // Call NextResponse().
    kHasWork,       // Call Work().
    kDone,
  };

  virtual ~Job() = default;

  virtual State state() const = 0;

  // Takes one serialised request.
  virtual absl::Status OnRequest(const ScatteredBytes& bytes) = 0;

  // There will be no more requests. By default that is an error.
  virtual absl::Status OnRequestsEnd();

  virtual absl::StatusOr<Frame> NextResponse() = 0;

  // A step that neither takes a request nor makes a response.
  virtual absl::Status Work() { return absl::OkStatus(); }

  // Two shortcuts, for a thread that may neither block nor work for more than
  // microseconds: whether it may call OnRequest() with this many bytes, and the
  // next response if that is at hand. If it is not, nothing changes.
  virtual bool TakesAtOnce(int64_t /*request_bytes*/) const { return false; }
  virtual std::optional<Frame> NextResponseAtOnce() { return std::nullopt; }

  // The memory that its next steps will hold, beyond a few chunks. A driver
  // reads it after each step, and may wait until it has that much, or give up.
  virtual int64_t memory_bytes() const { return 0; }
};

// Parses `bytes`, and refuses a field or enum value that we do not know.
absl::Status ParseRequest(const ScatteredBytes& bytes,
                          google::protobuf::Message& request);

// Its second half: the verdict on a `request` that has been parsed.
absl::Status CheckParsed(bool is_valid,
                         const google::protobuf::Message& request);

// A job that takes its requests parsed.
template <typename Request>
class TypedJob : public Job {
 public:
  absl::Status OnRequest(const ScatteredBytes& bytes) final {
    Request request;
    POSENC_RETURN_IF_ERROR(ParseRequest(bytes, request));
    return Handle(std::move(request));
  }

 private:
  virtual absl::Status Handle(Request request) = 0;
};

// A job with one request and one response.
template <typename Request, typename Function>
class UnaryJob : public TypedJob<Request> {
 public:
  explicit UnaryJob(Function function) : function_(std::move(function)) {}

  Job::State state() const override { return state_; }

  absl::StatusOr<Frame> NextResponse() override {
    state_ = Job::State::kDone;
    POSENC_ASSIGN_OR_RETURN(const auto response, function_(request_));
    return MessageFrame(response);
  }

 private:
  absl::Status Handle(Request request) override {
    request_ = std::move(request);
    state_ = Job::State::kHasResponse;
    return absl::OkStatus();
  }

  Function function_;
  Request request_;
  Job::State state_ = Job::State::kWantsRequest;
};

// `function` takes a Request, and returns an absl::StatusOr of the response.
template <typename Request, typename Function>
std::unique_ptr<Job> NewUnaryJob(Function function) {
  return std::make_unique<UnaryJob<Request, Function>>(std::move(function));
}

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_JOB_H_
