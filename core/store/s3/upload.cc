#include "core/store/s3/upload.h"

#include <algorithm>
#include <future>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "aws/core/utils/stream/PreallocatedStreamBuf.h"
#include "aws/s3/model/AbortMultipartUploadRequest.h"
#include "aws/s3/model/CompleteMultipartUploadRequest.h"
#include "aws/s3/model/CreateMultipartUploadRequest.h"
#include "aws/s3/model/DeleteObjectRequest.h"
#include "aws/s3/model/ListMultipartUploadsRequest.h"
#include "aws/s3/model/ListObjectsV2Request.h"
#include "aws/s3/model/ListPartsRequest.h"
#include "aws/s3/model/PutObjectRequest.h"
#include "aws/s3/model/UploadPartCopyRequest.h"
#include "aws/s3/model/UploadPartRequest.h"
#include "core/base/limits.h"
#include "core/base/metadata.h"
#include "core/base/text.h"
#include "core/store/random_name.h"
#include "core/store/s3/download.h"

namespace posenc {
namespace {

// The least that S3 allows.
constexpr int64_t kPartBytes = 5 * kMiB;

constexpr int64_t kCopyPartBytes = 64 * kMiB;
constexpr int64_t kCopiesAtOnce = 8;

// An upload's age counts from its start, and 8 GiB can take hours.
constexpr absl::Duration kUploadAbandonedAfter = absl::Hours(24);

constexpr absl::string_view kStagedPrefix = "staging/upload.";

std::string NewStagedKey(const BucketPath& path) {
  return absl::StrCat(path.prefix, kStagedPrefix, RandomName());
}

SharedBytes CopyOf(const std::string& text) {
  const auto copy = std::make_shared<std::string>(text);
  return {copy, AsBytes(*copy)};
}

// What the SDK reads a request's body from.
class RequestBody : public Aws::IOStream {
 public:
  explicit RequestBody(SharedBytes bytes)
      : Aws::IOStream(nullptr),
        bytes_(std::move(bytes)),
        buffer_(reinterpret_cast<unsigned char*>(
                    const_cast<std::byte*>(bytes_.data())),
                bytes_.size()) {
    rdbuf(&buffer_);
  }

 private:
  SharedBytes bytes_;
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

enum class IfExists { kReplace, kFail };

absl::Status Put(const S3Task& task, const std::string& key,
                 const SharedBytes& bytes, IfExists if_exists) {
  s3::PutObjectRequest request;
  request.WithKey(key).SetBody(std::make_shared<RequestBody>(bytes));
  request.SetContentType("application/octet-stream");
  if (if_exists == IfExists::kFail) request.SetIfNoneMatch("*");
  return task.Send(&S3::PutObject, std::move(request)).status();
}

void Remove(const S3Task& task, const std::string& key) {
  task.Send(&S3::DeleteObject, s3::DeleteObjectRequest().WithKey(key))
      .IgnoreError();
}

// One multipart upload. Parts count from 0.
struct Multipart {
  static absl::StatusOr<Multipart> Begin(const S3Task& task,
                                         const std::string& key) {
    POSENC_ASSIGN_OR_RETURN(
        const auto created,
        task.Send(
            &S3::CreateMultipartUpload,
            s3::CreateMultipartUploadRequest().WithKey(key).WithContentType(
                "application/octet-stream")));
    return Multipart{key, created.GetUploadId()};
  }

  // These two return the part's ETag.
  absl::StatusOr<std::string> Upload(const S3Task& task, int64_t part,
                                     const SharedBytes& bytes) const {
    s3::UploadPartRequest request;
    request.WithKey(key).WithUploadId(id).WithPartNumber(part + 1);
    request.SetBody(std::make_shared<RequestBody>(bytes));
    POSENC_ASSIGN_OR_RETURN(const auto result,
                            task.Send(&S3::UploadPart, std::move(request)));
    return result.GetETag();
  }

  absl::StatusOr<std::string> Copy(const S3Task& task, int64_t part,
                                   const std::string& source,
                                   int64_t source_size) const {
    const int64_t start = part * kCopyPartBytes;
    s3::UploadPartCopyRequest request;
    request.WithKey(key).WithUploadId(id).WithPartNumber(part + 1);
    request.WithCopySource(absl::StrCat(task.path().bucket, "/", source))
        .WithCopySourceRange(
            ByteRange(start, std::min(start + kCopyPartBytes, source_size)));
    POSENC_ASSIGN_OR_RETURN(const auto result,
                            task.Send(&S3::UploadPartCopy, std::move(request)));
    return result.GetCopyPartResult().GetETag();
  }

  absl::Status Complete(const S3Task& task,
                        const std::vector<std::string>& etags,
                        IfExists if_exists) const {
    s3::CompletedMultipartUpload parts;
    for (const std::string& etag : etags) {
      parts.AddParts(s3::CompletedPart().WithETag(etag).WithPartNumber(
          std::ssize(parts.GetParts()) + 1));
    }
    s3::CompleteMultipartUploadRequest request;
    request.WithKey(key).WithUploadId(id).WithMultipartUpload(std::move(parts));
    if (if_exists == IfExists::kFail) request.SetIfNoneMatch("*");
    POSENC_ASSIGN_OR_RETURN(
        const auto result,
        task.Send(&S3::CompleteMultipartUpload, std::move(request)));
    // The 200 comes first, so an answer that was cut off looks like success.
    if (!result.GetETag().empty()) return absl::OkStatus();
    return absl::AbortedError(
        Quote(task.path().url()) +
        " left its answer to CompleteMultipartUpload empty");
  }

  void Abort(const S3Task& task) const {
    task.Send(&S3::AbortMultipartUpload,
              s3::AbortMultipartUploadRequest().WithKey(key).WithUploadId(id))
        .IgnoreError();
  }

  std::string key;
  std::string id;
};

// A write that met another one (409), or that the service lost, must start
// again from the beginning. If the other has won by then, it fails with
// kAlreadyExists.
absl::Status RetryAborted(absl::FunctionRef<absl::Status()> write) {
  constexpr int kAttempts = 5;
  const RemoteWait wait;
  absl::Status status = write();
  for (int i = 1; i < kAttempts && absl::IsAborted(status); ++i) {
    absl::SleepFor(absl::Milliseconds(std::random_device()() % (25 << i)));
    status = write();
  }
  return status;
}

// To a publisher, kAborted and kNotFound are about the table. An upload that is
// lost is the service's failure, and worth another try.
absl::Status AsUploadStatus(const absl::Status& status) {
  if (!absl::IsAborted(status) && !absl::IsNotFound(status)) return status;
  return absl::UnavailableError(absl::StrCat(kStoreOutage, status.message()));
}

class SmallObject : public Storage::NewFile {
 public:
  SmallObject(S3Connection& connection, int64_t size)
      : connection_(connection), buffer_(size), size_(size) {}

  absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
    std::copy(bytes.begin(), bytes.end(), buffer_.data() + offset);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Storage::File>> Finish() override {
    bytes_ = std::move(buffer_).Share();
    return FileOfBytes(connection_, bytes_);
  }

  absl::Status CreateAs(const std::string& key) override {
    return AsUploadStatus(RetryAborted([&] {
      return connection_.Run([key, bytes = bytes_](const S3Task& task) {
        return Put(task, task.path().prefix + key, bytes, IfExists::kFail);
      });
    }));
  }

  int64_t memory_bytes() const override { return size_; }

 private:
  S3Connection& connection_;
  Buffer buffer_;
  SharedBytes bytes_;
  int64_t size_;
};

// An upload to staging/, which is removed when nothing needs it any more.
struct StagedUpload {
  // It does not wait, since a server destroys jobs on gRPC's threads.
  ~StagedUpload() {
    connection
        .Start(
            [upload = upload, is_whole = file != nullptr](const S3Task& task) {
              if (!is_whole) upload.Abort(task);
              Remove(task, upload.key);
            })
        .IgnoreError();
  }

  S3Connection& connection;
  const Multipart upload;
  std::shared_ptr<const Storage::File> file;  // Once it is complete.
};

class LargeObject : public Storage::NewFile {
 public:
  LargeObject(S3Connection& connection, Multipart staged, int64_t size)
      : connection_(connection),
        staged_(new StagedUpload{connection, std::move(staged)}),
        size_(size),
        etags_((size + kPartBytes - 1) / kPartBytes) {}

  // A part is sent once it is full. The first waits for the header, which is
  // written last.
  absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
    while (!bytes.empty()) {
      const int64_t number = offset / kPartBytes;
      const int64_t size = std::min(kPartBytes, size_ - number * kPartBytes);
      Part& part = parts_.try_emplace(number, size).first->second;
      const ByteSpan piece = bytes.subspan(0, size - offset % kPartBytes);
      std::copy(piece.begin(), piece.end(),
                part.bytes.data() + offset % kPartBytes);
      part.filled += piece.size();
      offset += piece.size();
      bytes.remove_prefix(piece.size());
      if (part.filled == size) POSENC_RETURN_IF_ERROR(Send(number));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Storage::File>> Finish() override {
    const absl::Status completed = connection_.Run(
        [staged = staged_->upload, etags = etags_](const S3Task& task) {
          return staged.Complete(task, etags, IfExists::kReplace);
        });
    // If the reply was lost, the SDK's second try finds no upload.
    if (!absl::IsAborted(completed)) POSENC_RETURN_IF_ERROR(completed);
    auto file = OpenObject(connection_, staged_->upload.key);
    // If there is no object either, the first error says why.
    if (absl::IsNotFound(file.status()) && !completed.ok()) file = completed;
    POSENC_RETURN_IF_ERROR(AsUploadStatus(file.status()));
    staged_->file = *std::move(file);
    return std::shared_ptr<const Storage::File>(staged_, staged_->file.get());
  }

  absl::Status CreateAs(const std::string& key) override {
    return AsUploadStatus(RetryAborted([&] { return CopyTo(key); }));
  }

  int64_t memory_bytes() const override {
    return std::max<int64_t>(2, std::ssize(parts_)) * kPartBytes;
  }

 private:
  struct Part {
    explicit Part(int64_t size) : bytes(size) {}

    Buffer bytes;
    int64_t filled = 0;
  };

  absl::Status Send(int64_t number) {
    const absl::StatusOr<std::string> etag = connection_.Run(
        [staged = staged_->upload, number,
         bytes = std::move(parts_.extract(number).mapped().bytes).Share()](
            const S3Task& task) { return staged.Upload(task, number, bytes); });
    etags_[number] = etag.value_or("");
    return AsUploadStatus(etag.status());
  }

  absl::Status CopyTo(const std::string& key) {
    POSENC_ASSIGN_OR_RETURN(
        const Multipart target, connection_.Run([key](const S3Task& task) {
          return Multipart::Begin(task, task.path().prefix + key);
        }));
    absl::Status status = connection_.Run([target, source = staged_->upload.key,
                                           size = size_](const S3Task& task) {
      return CopyAndComplete(task, target, source, size);
    });
    if (!status.ok()) {
      connection_.Start([target](const S3Task& task) { target.Abort(task); })
          .IgnoreError();
    }
    return status;
  }

  static absl::Status CopyAndComplete(const S3Task& task,
                                      const Multipart& target,
                                      const std::string& source, int64_t size) {
    const int64_t count = (size + kCopyPartBytes - 1) / kCopyPartBytes;
    std::vector<std::string> etags;
    for (int64_t first = 0; first < count; first += kCopiesAtOnce) {
      std::vector<std::future<absl::StatusOr<std::string>>> copies;
      for (int64_t i = first; i < std::min(count, first + kCopiesAtOnce); ++i) {
        copies.push_back(
            std::async([&, i] { return target.Copy(task, i, source, size); }));
      }
      for (auto& copy : copies) {
        POSENC_ASSIGN_OR_RETURN(etags.emplace_back(), copy.get());
      }
    }
    return target.Complete(task, etags, IfExists::kFail);
  }

  S3Connection& connection_;
  const std::shared_ptr<StagedUpload> staged_;
  const int64_t size_;
  std::map<int64_t, Part> parts_;  // Those that are partly written.
  std::vector<std::string> etags_;
};

// Tries to write `key` again, in both ways.
absl::StatusOr<bool> RefusesToReplace(const S3Task& task,
                                      const std::string& key) {
  const SharedBytes bytes = CopyOf("probe");
  absl::Status status = Put(task, key, bytes, IfExists::kFail);
  if (absl::IsAlreadyExists(status)) {
    POSENC_ASSIGN_OR_RETURN(const Multipart upload,
                            Multipart::Begin(task, key));
    const absl::StatusOr<std::string> etag = upload.Upload(task, 0, bytes);
    status = etag.ok() ? upload.Complete(task, {*etag}, IfExists::kFail)
                       : etag.status();
    if (!status.ok()) upload.Abort(task);
  }
  if (absl::IsAlreadyExists(status)) return true;
  if (status.ok() || absl::IsUnimplemented(status)) return false;
  return status;
}

absl::StatusOr<bool> ProbeConditions(const S3Task& task) {
  const std::string key = NewStagedKey(task.path());
  POSENC_RETURN_IF_ERROR(Put(task, key, CopyOf("probe"), IfExists::kReplace));
  absl::StatusOr<bool> refuses = RefusesToReplace(task, key);
  Remove(task, key);
  return refuses;
}

bool IsOld(const Aws::Utils::DateTime& time) {
  return absl::Now() - absl::FromUnixMillis(time.Millis()) >
         kUploadAbandonedAfter;
}

// Each looks at one page of a listing. The next sweep gets the rest.
void RemoveOldStagedObjects(const S3Task& task) {
  const auto page = task.Send(
      &S3::ListObjectsV2, s3::ListObjectsV2Request().WithPrefix(
                              absl::StrCat(task.path().prefix, kStagedPrefix)));
  if (!page.ok()) return;
  for (const s3::Object& object : page->GetContents()) {
    if (IsOld(object.GetLastModified())) Remove(task, object.GetKey());
  }
}

// SeaweedFS does not say when an upload began, but does when its parts came.
bool IsOld(const S3Task& task, const s3::MultipartUpload& upload) {
  if (upload.InitiatedHasBeenSet()) return IsOld(upload.GetInitiated());
  const auto page =
      task.Send(&S3::ListParts, s3::ListPartsRequest()
                                    .WithKey(upload.GetKey())
                                    .WithUploadId(upload.GetUploadId())
                                    .WithMaxParts(1));
  return page.ok() && !page->GetParts().empty() &&
         IsOld(page->GetParts().front().GetLastModified());
}

// MinIO lists none by a prefix, but expires them itself.
void AbortOldUploads(const S3Task& task) {
  const std::string& prefix = task.path().prefix;
  const auto page =
      task.Send(&S3::ListMultipartUploads,
                s3::ListMultipartUploadsRequest().WithPrefix(prefix));
  if (!page.ok()) return;
  for (const s3::MultipartUpload& upload : page->GetUploads()) {
    // Other programs may share the prefix.
    absl::string_view key = upload.GetKey();
    const bool is_ours = absl::ConsumePrefix(&key, prefix) &&
                         (absl::StartsWith(key, kStagedPrefix) ||
                          (absl::StartsWith(key, "tables/") &&
                           absl::EndsWith(key, ".safetensors")));
    if (is_ours && IsOld(task, upload)) {
      Multipart{upload.GetKey(), upload.GetUploadId()}.Abort(task);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Storage::NewFile>> StageObject(
    S3Connection& connection, int64_t size) {
  if (size <= kPartBytes) {
    return std::make_unique<SmallObject>(connection, size);
  }
  absl::StatusOr<Multipart> staged = connection.Run([](const S3Task& task) {
    return Multipart::Begin(task, NewStagedKey(task.path()));
  });
  POSENC_RETURN_IF_ERROR(AsUploadStatus(staged.status()));
  return std::make_unique<LargeObject>(connection, *std::move(staged), size);
}

absl::Status ReplaceObject(S3Connection& connection, const std::string& key,
                           const std::string& content) {
  return AsUploadStatus(RetryAborted([&] {
    return connection.Run([key, bytes = CopyOf(content)](const S3Task& task) {
      return Put(task, key, bytes, IfExists::kReplace);
    });
  }));
}

absl::StatusOr<bool> HonoursConditions(S3Connection& connection) {
  const absl::StatusOr<bool> honours = connection.Run(ProbeConditions);
  POSENC_RETURN_IF_ERROR(AsUploadStatus(honours.status()));
  return *honours;
}

void RemoveAbandonedUploads(S3Connection& connection) {
  connection
      .Start([](const S3Task& task) {
        RemoveOldStagedObjects(task);
        AbortOldUploads(task);
      })
      .IgnoreError();
}

}  // namespace posenc
