#include "core/store/s3/bucket.h"

#include <atomic>
#include <vector>

#include "absl/strings/strip.h"
#include "aws/s3/model/ListObjectsV2Request.h"
#include "core/base/text.h"
#include "core/store/s3/connection.h"
#include "core/store/s3/download.h"
#include "core/store/s3/upload.h"

namespace posenc {
namespace {

constexpr int64_t kSecondsBetweenSweeps = 600;

constexpr const char* kIgnoresConditions =
    "takes no writes, because its service does not honour If-None-Match, so "
    "two publishers could take one version number; upgrade that service, or "
    "publish to a directory and copy it here";

absl::StatusOr<std::vector<std::string>> ListFolder(const S3Task& task,
                                                    const std::string& prefix) {
  std::vector<std::string> names;
  const auto add = [&](absl::string_view key) {
    names.emplace_back(absl::StripSuffix(absl::StripPrefix(key, prefix), "/"));
  };
  s3::ListObjectsV2Request request;
  request.WithPrefix(prefix).WithDelimiter("/");
  while (true) {
    POSENC_ASSIGN_OR_RETURN(const auto page,
                            task.Send(&S3::ListObjectsV2, request));
    for (const s3::Object& file : page.GetContents()) add(file.GetKey());
    for (const s3::CommonPrefix& folder : page.GetCommonPrefixes()) {
      add(folder.GetPrefix());
    }
    if (!page.GetIsTruncated()) return names;
    request.SetContinuationToken(page.GetNextContinuationToken());
  }
}

class Bucket : public Storage {
 public:
  Bucket(const BucketPath& path, const RequestObserver& observer)
      : url_(path.url()), prefix_(path.prefix), connection_(path, observer) {}

  const std::string& location() const override { return url_; }
  bool is_remote() const override { return true; }

  absl::StatusOr<std::shared_ptr<const File>> Open(
      const std::string& key) override {
    return OpenObject(connection_, prefix_ + key);
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& folder) override {
    return connection_.Run(
        [prefix = prefix_ + folder + "/"](const S3Task& task) {
          return ListFolder(task, prefix);
        });
  }

  absl::Status PrepareToWrite(bool /*is_new*/) override {
    POSENC_ASSIGN_OR_RETURN(const bool is_safe, IsSafeToWrite());
    if (!is_safe) {
      return absl::FailedPreconditionError(
          absl::StrCat(Quote(url_), " ", kIgnoresConditions));
    }
    if (const int64_t now = absl::ToUnixSeconds(absl::Now());
        now >= next_sweep_) {
      next_sweep_ = now + kSecondsBetweenSweeps;
      RemoveAbandonedUploads(connection_);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<NewFile>> Stage(int64_t size) override {
    return StageObject(connection_, size);
  }

  absl::Status Replace(const std::string& key,
                       const std::string& tombstone) override {
    return ReplaceObject(connection_, prefix_ + key, tombstone);
  }

  // An object is durable once anyone can read it.
  absl::Status Sync(const std::string& /*key*/) override {
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Probe() override {
    POSENC_RETURN_IF_ERROR(List("staging").status());
    const absl::StatusOr<bool> is_safe = IsSafeToWrite();
    if (absl::IsPermissionDenied(is_safe.status())) return "is read-only";
    if (absl::IsResourceExhausted(is_safe.status())) return "is full";
    POSENC_RETURN_IF_ERROR(is_safe.status());
    return *is_safe ? "" : kIgnoresConditions;
  }

 private:
  absl::StatusOr<bool> IsSafeToWrite() {
    if (!is_safe_) {
      POSENC_ASSIGN_OR_RETURN(is_safe_, HonoursConditions(connection_));
    }
    return is_safe_.load();
  }

  const std::string url_;
  const std::string prefix_;
  S3Connection connection_;
  std::atomic<bool> is_safe_ = false;
  std::atomic<int64_t> next_sweep_ = 0;  // In Unix seconds.
};

}  // namespace

std::unique_ptr<Storage> NewBucket(const BucketPath& path,
                                   const RequestObserver& observer) {
  return std::make_unique<Bucket>(path, observer);
}

}  // namespace posenc
