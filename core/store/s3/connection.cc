#include "core/store/s3/connection.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <system_error>
#include <thread>

#include "absl/strings/match.h"
#include "aws/core/Aws.h"
#include "aws/core/config/EndpointResolver.h"
#include "core/base/metadata.h"
#include "core/base/text.h"
#include "core/formats/io/certificates.h"

namespace posenc {
namespace {

// The process that has started the SDK, or zero.
std::atomic<pid_t> sdk_process = 0;

// The SDK's threads and sockets do not survive a fork.
bool IsForkedFromSdk() { return sdk_process != 0 && sdk_process != getpid(); }

// It is never shut down, since a task may run until the process ends.
void StartSdk() {
  static std::once_flag once;
  std::call_once(once, [] {
    sdk_process = getpid();
    Aws::InitAPI({});
  });
}

Aws::S3::S3ClientConfiguration SdkSettings() {
  Aws::S3::S3ClientConfiguration settings;
  // The SDK's own default takes 25 s to give up.
  settings.retryStrategy =
      Aws::Client::InitRetryStrategy(settings.LoadConfigFromEnvOrProfile(
          "AWS_RETRY_MODE", settings.profileName, "retry_mode",
          {"legacy", "standard", "adaptive"}, "standard"));
  settings.requestTimeoutMs = 10'000;  // Without a byte.
  // A download keeps its connection, and admission limits the downloads.
  settings.maxConnections = 4096;
  // Other services than Amazon's seldom have a host name for each bucket.
  settings.useVirtualAddressing =
      Aws::Config::EndpointResolver::EndpointSource("s3", settings.profileName)
          .empty();
  // Each block has a checksum of our own.
  settings.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  settings.caFile = settings.LoadConfigFromEnvOrProfileCaseSensitive(
      "AWS_CA_BUNDLE", settings.profileName, "ca_bundle", {},
      SystemCertificates(), [](const char* path) { return Aws::String(path); });
  return settings;
}

absl::Status Outage(const BucketPath& path, absl::string_view what) {
  return absl::UnavailableError(
      absl::StrCat(kStoreOutage, Quote(path.url()), " ", what));
}

// Whether the SDK could not even make the request.
bool IsOwnError(const Aws::S3::S3Error& error) {
  using Core = Aws::Client::CoreErrors;
  const auto type = static_cast<Core>(error.GetErrorType());
  return type == Core::ENDPOINT_RESOLUTION_FAILURE ||
         type == Core::CLIENT_SIGNING_FAILURE || type == Core::VALIDATION ||
         type == Core::INVALID_PARAMETER_VALUE;
}

// Whether the service lacks what was sent to it. MinIO answers InvalidPart if
// it was killed while it completed the upload.
bool IsLostUpload(const Aws::S3::S3Error& error) {
  const std::string& name = error.GetExceptionName();
  return error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_UPLOAD ||
         name == "InvalidPart" || name == "IncompleteBody" ||
         name == "BadDigest";
}

// A service's own message may repeat parts of the request, credentials
// included. So only the error's name is shown.
absl::Status Translate(const BucketPath& path, const char* operation,
                       const Aws::S3::S3Error& error) {
  const int http = static_cast<int>(error.GetResponseCode());
  const std::string& name = error.GetExceptionName();
  const std::string url = Quote(path.url());
  const std::string answer = absl::StrCat("answered ", operation, " with ",
                                          http, " ", Printable(name));
  const auto failure = [&](absl::StatusCode code, absl::string_view advice) {
    return absl::Status(code, absl::StrCat(url, " ", answer, advice));
  };
  using Code = absl::StatusCode;

  if (error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION) {
    return Outage(path, absl::StrCat("cannot be reached (",
                                     Printable(error.GetMessage()), ")"));
  }
  if (IsLostUpload(error)) return failure(Code::kAborted, "");
  // A long request fails within a 200, and the SDK then gives no HTTP status.
  if (http <= 0 && !IsOwnError(error)) {
    return Outage(path, absl::StrCat("could not finish ", operation));
  }
  if (http <= 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot make a request to ", url, " (", Printable(error.GetMessage()),
        "); check AWS_ENDPOINT_URL, AWS_REGION and the credentials"));
  }
  if (name == "NoSuchBucket") {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no bucket ", Quote(path.bucket),
                     "; create it, or check its name and AWS_ENDPOINT_URL"));
  }
  if (name == "NoSuchKey") return failure(Code::kNotFound, "");
  if (http == 409) return failure(Code::kAborted, "");
  if (http == 412) return failure(Code::kAlreadyExists, "");
  if (http == 416) return failure(Code::kOutOfRange, "");
  if (http == 501) return failure(Code::kUnimplemented, "");
  if (name == "AccessDenied") {
    return failure(Code::kPermissionDenied,
                   "; check that the AWS credentials are set, and that their "
                   "policy allows this");
  }
  if (http == 507 || absl::StrContains(name, "Quota")) {
    return failure(Code::kResourceExhausted, "; free some space there");
  }
  if (http >= 500 || http == 429 || error.ShouldRetry()) {
    return Outage(path, answer);
  }
  if (http == 401 || http == 403 || absl::StrContains(name, "Token")) {
    return failure(Code::kFailedPrecondition,
                   "; the AWS credentials are wrong or have expired");
  }
  return failure(Code::kFailedPrecondition,
                 "; check AWS_REGION and AWS_ENDPOINT_URL");
}

// The thread takes none of the program's signals, and no SIGPIPE ends the
// process.
void BlockSignals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

}  // namespace

struct S3Connection::Shared {
  const BucketPath path;

  std::once_flag once;
  std::optional<S3> client;
  std::shared_ptr<Shared> kept_for_good;

  std::mutex mutex;  // Guards all below.
  std::condition_variable task_ended;
  std::set<const S3Task*> tasks;
  RequestObserver observer;
};

S3Connection::S3Connection(const BucketPath& path,
                           const RequestObserver& observer)
    : shared_(new Shared{.path = path, .observer = observer}) {}

S3Connection::~S3Connection() {
  if (!IsForkedFromSdk()) {
    std::unique_lock lock(shared_->mutex);
    const bool have_ended = shared_->task_ended.wait_for(
        lock, std::chrono::seconds(2), [&] { return shared_->tasks.empty(); });
    shared_->observer = nullptr;
    if (have_ended) {
      shared_->client.reset();
      return;
    }
    for (const S3Task* task : shared_->tasks) task->Cancel();
  }
  // The client is never closed. A task might do that while the process exits,
  // and a child would close its parent's connections.
  shared_->kept_for_good = shared_;
}

const BucketPath& S3Connection::path() const { return shared_->path; }

absl::StatusOr<std::shared_ptr<S3Task>> S3Connection::Start(
    std::function<void(const S3Task&)> work) {
  if (IsForkedFromSdk()) {
    return absl::FailedPreconditionError(
        "this process was forked after its parent began to use S3, and the AWS "
        "SDK does not survive a fork; start workers with \"spawn\" or "
        "\"forkserver\", or fetch the tables in the parent");
  }
  // Each holds a thread, and perhaps a part of an upload, outside any budget.
  constexpr int kMaxStuckTasks = 8;
  const int64_t a_second_ago = absl::ToUnixMillis(absl::Now()) - 1000;
  const std::lock_guard lock(shared_->mutex);
  if (std::count_if(shared_->tasks.begin(), shared_->tasks.end(),
                    [&](const S3Task* task) {
                      return task->cancelled_at_ < a_second_ago;
                    }) >= kMaxStuckTasks) {
    return TooSlow();
  }
  auto task = std::make_shared<S3Task>(shared_);
  auto run = [task, work = std::move(work)]() mutable {
    BlockSignals();
    std::exchange(work, nullptr)(*task);
    Shared& shared = *task->shared_;
    const std::lock_guard lock(shared.mutex);
    shared.tasks.erase(task.get());
    shared.task_ended.notify_all();
  };
  try {
    std::thread(std::move(run)).detach();
  } catch (const std::system_error&) {
    return Outage(path(), "cannot be asked, because no thread can be started");
  }
  shared_->tasks.insert(task.get());
  return task;
}

absl::Status S3Connection::TooSlow() const {
  return Outage(path(), "did not answer in time");
}

void S3Task::Cancel() const {
  int64_t never = kNever;
  cancelled_at_.compare_exchange_strong(never, absl::ToUnixMillis(absl::Now()));
}

const BucketPath& S3Task::path() const { return shared_->path; }

const S3& S3Task::client() const {
  std::call_once(shared_->once, [&] {
    StartSdk();
    shared_->client.emplace(SdkSettings());
  });
  return *shared_->client;
}

absl::Status S3Task::Report(const char* operation, absl::Time start,
                            const Aws::S3::S3Error* error) const {
  absl::Status status;
  if (error != nullptr) {
    status = is_cancelled() ? absl::CancelledError("")
                            : Translate(path(), operation, *error);
  }
  const std::lock_guard lock(shared_->mutex);
  if (shared_->observer) {
    shared_->observer(operation, status.code(), absl::Now() - start);
  }
  return status;
}

}  // namespace posenc
