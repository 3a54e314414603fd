// Requests to a bucket. Each runs on a thread of its own, so that its caller
// can stop waiting at a deadline, which the SDK has no way to do.

#ifndef POSENC_CORE_STORE_S3_CONNECTION_H_
#define POSENC_CORE_STORE_S3_CONNECTION_H_

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "aws/s3/S3Client.h"
#include "core/base/status.h"
#include "core/store/remote_wait.h"
#include "core/store/s3/bucket.h"

namespace posenc {

using S3 = Aws::S3::S3Client;
namespace s3 = Aws::S3::Model;

class S3Task;

// Thread-safe.
class S3Connection {
 public:
  S3Connection(const BucketPath& path, const RequestObserver& observer);

  // Gives the tasks that are still running a moment to end.
  ~S3Connection();

  const BucketPath& path() const;

  // Runs `work` on a new thread. It may outlive the caller and the connection,
  // so it must own what it uses. Fails with kUnavailable if many cancelled
  // tasks are stuck.
  absl::StatusOr<std::shared_ptr<S3Task>> Start(
      std::function<void(const S3Task&)> work);

  // The same, and waits for the Status or StatusOr that `work` returns, until
  // the thread's WaitLimit.
  template <typename Work>
  std::invoke_result_t<Work, const S3Task&> Run(Work work);

  // The error for a wait that reached its limit.
  absl::Status TooSlow() const;

 private:
  friend class S3Task;
  struct Shared;

  const std::shared_ptr<Shared> shared_;
};

// Sends the requests of one piece of work. Thread-safe.
class S3Task {
 public:
  explicit S3Task(std::shared_ptr<S3Connection::Shared> shared)
      : shared_(std::move(shared)) {}

  // Calls a method of the SDK's client, which tries again after a network error
  // or throttling. These codes have one meaning:
  //
  //   kNotFound          No such key.
  //   kAlreadyExists     If-None-Match or If-Match failed (412).
  //   kAborted           Another write was in the way, or the upload is lost.
  //   kOutOfRange        The range starts past the end (416).
  //   kPermissionDenied  The credentials are valid, but may not do this.
  //   kUnimplemented     The service lacks a feature (501).
  template <typename Request, typename Result>
  absl::StatusOr<Result> Send(Aws::Utils::Outcome<Result, Aws::S3::S3Error> (
                                  S3::*method)(const Request&) const,
                              Request request) const {
    if (is_cancelled()) return absl::CancelledError("");
    request.SetBucket(path().bucket);
    request.SetContinueRequestHandler(
        [this](const Aws::Http::HttpRequest*) { return !is_cancelled(); });
    const S3& sdk = client();
    const absl::Time start = absl::Now();
    auto outcome = (sdk.*method)(request);
    POSENC_RETURN_IF_ERROR(
        Report(request.GetServiceRequestName(), start,
               outcome.IsSuccess() ? nullptr : &outcome.GetError()));
    return outcome.GetResultWithOwnership();
  }

  // Stops the request in progress at its next byte, and fails later ones.
  void Cancel() const;
  bool is_cancelled() const { return cancelled_at_ != kNever; }

  const BucketPath& path() const;

 private:
  friend class S3Connection;

  static constexpr int64_t kNever = INT64_MAX;

  const S3& client() const;

  // Tells the observer, and translates `error`, which is null on success.
  absl::Status Report(const char* operation, absl::Time start,
                      const Aws::S3::S3Error* error) const;

  const std::shared_ptr<S3Connection::Shared> shared_;
  mutable std::atomic<int64_t> cancelled_at_ = kNever;  // In Unix milliseconds.
};

template <typename Work>
std::invoke_result_t<Work, const S3Task&> S3Connection::Run(Work work) {
  using Result = std::invoke_result_t<Work, const S3Task&>;
  const RemoteWait wait;
  if (absl::Now() >= WaitLimit::current()) return TooSlow();
  const auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> result = promise->get_future();
  POSENC_ASSIGN_OR_RETURN(
      const std::shared_ptr<S3Task> task,
      Start([promise, work = std::move(work)](const S3Task& task) {
        promise->set_value(work(task));
      }));
  if (result.wait_until(absl::ToChronoTime(WaitLimit::current())) ==
      std::future_status::ready) {
    return result.get();
  }
  task->Cancel();
  return TooSlow();
}

}  // namespace posenc

#endif  // POSENC_CORE_STORE_S3_CONNECTION_H_
