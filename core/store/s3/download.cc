#include "core/store/s3/download.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/numbers.h"
#include "aws/s3/model/GetObjectRequest.h"
#include "core/base/limits.h"
#include "core/base/text.h"

namespace posenc {
namespace {

// Enough for the header of a version of 200 MiB.
constexpr int64_t kHeadBytes = 16 * kKiB;

// A reader that has read this much in a row is expected to go on to the end.
constexpr int64_t kSequentialBytes = 2 * kMiB;

// Hands a response's body from the SDK's thread straight to a reader's memory.
// It has no buffer: while nobody reads, TCP holds the sender back.
class Pipe {
 public:
  // Waits until `out` is full, the response ends or the WaitLimit is reached.
  // Returns how many bytes arrived.
  size_t Read(MutableByteSpan out) {
    std::unique_lock lock(mutex_);
    wanted_ = out;
    changed_.notify_all();
    changed_.wait_until(lock, absl::ToChronoTime(WaitLimit::current()),
                        [&] { return wanted_.empty() || end_.has_value(); });
    return out.size() - std::exchange(wanted_, {}).size();
  }

  // Waits until all of `bytes` are read. Returns false if the pipe has ended.
  bool Write(ByteSpan bytes) {
    std::unique_lock lock(mutex_);
    while (!bytes.empty()) {
      changed_.wait(lock, [&] { return !wanted_.empty() || end_.has_value(); });
      if (end_.has_value()) return false;
      const size_t size = std::min(bytes.size(), wanted_.size());
      std::copy_n(bytes.begin(), size, wanted_.begin());
      bytes.remove_prefix(size);
      wanted_.remove_prefix(size);
      if (wanted_.empty()) changed_.notify_all();
    }
    return true;
  }

  // Either side may call it. The first status stays, and is returned.
  absl::Status End(const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    if (!end_.has_value()) end_ = status;
    changed_.notify_all();
    return *end_;
  }

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  MutableByteSpan wanted_;
  std::optional<absl::Status> end_;
};

// What the SDK writes a response to. The object's bytes go to `write`. An
// error's text stays here, for the SDK to read.
class ResponseBody : private std::stringbuf, public Aws::IOStream {
 public:
  ResponseBody(const bool& is_object, std::function<bool(ByteSpan)> write)
      : Aws::IOStream(this), is_object_(is_object), write_(std::move(write)) {}

 private:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    if (!is_object_) return std::stringbuf::xsputn(data, size);
    return write_(AsBytes(absl::string_view(data, size))) ? size : 0;
  }

  const bool& is_object_;
  std::function<bool(ByteSpan)> write_;
};

void Receive(const S3Task& task, s3::GetObjectRequest request, Pipe& pipe) {
  bool is_object = false;
  bool has_begun = false;
  request.SetHeadersReceivedEventHandler(
      [&](const Aws::Http::HttpRequest*, Aws::Http::HttpResponse* response) {
        is_object = response->GetResponseCode() ==
                    Aws::Http::HttpResponseCode::PARTIAL_CONTENT;
      });
  request.SetResponseStreamFactory([&] {
    // The SDK would try again from the first byte. The reader goes on from
    // where it is.
    if (has_begun) {
      task.Cancel();
      pipe.End(absl::OkStatus()).IgnoreError();
    }
    return Aws::New<ResponseBody>("posenc", is_object, [&](ByteSpan bytes) {
      has_begun = true;
      return pipe.Write(bytes);
    });
  });
  pipe.End(task.Send(&S3::GetObject, std::move(request)).status())
      .IgnoreError();
}

struct ObjectInfo {
  S3Connection& connection;
  std::string key;
  std::string etag;
  int64_t size;
  SharedBytes head;
};

class ObjectReader : public Storage::Reader {
 public:
  explicit ObjectReader(ObjectInfo object) : object_(std::move(object)) {}
  ~ObjectReader() override { Close().IgnoreError(); }

  absl::Status ReadAt(int64_t offset, MutableByteSpan out) override {
    if (offset + std::ssize(out) <= object_.head.size()) {
      std::copy_n(object_.head.data() + offset, out.size(), out.data());
      return absl::OkStatus();
    }
    if (offset + std::ssize(out) > object_.size) {
      return absl::InternalError("a read goes past the end of " + object_.key);
    }
    if (offset != position_) {
      Close().IgnoreError();
      run_start_ = position_ = offset;
    }
    const RemoteWait wait;
    while (!out.empty()) {
      const bool is_new = pipe_ == nullptr;
      if (absl::Now() >= WaitLimit::current()) {
        return object_.connection.TooSlow();
      }
      if (is_new) POSENC_RETURN_IF_ERROR(Request(std::ssize(out)));
      const size_t count = pipe_->Read(out);
      position_ += count;
      out.remove_prefix(count);
      if (position_ == end_) {
        // Not cancelled, so that its connection is used again.
        std::exchange(pipe_, nullptr)->End(absl::OkStatus()).IgnoreError();
      } else if (!out.empty()) {
        // A response that broke off, perhaps while it stood idle, is resumed.
        const absl::Status why = Close();
        const bool is_late = absl::Now() >= WaitLimit::current();
        if (is_late || (is_new && count == 0)) return Explain(why);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Request(int64_t size) {
    end_ = position_ - run_start_ < kSequentialBytes ? position_ + size
                                                     : object_.size;
    s3::GetObjectRequest request;
    request.WithKey(object_.key)
        .WithIfMatch(object_.etag)
        .WithRange(ByteRange(position_, end_));
    const auto pipe = std::make_shared<Pipe>();
    POSENC_ASSIGN_OR_RETURN(
        task_, object_.connection.Start([request, pipe](const S3Task& task) {
          Receive(task, request, *pipe);
        }));
    pipe_ = pipe;
    return absl::OkStatus();
  }

  // Returns how the response had ended, if it had.
  absl::Status Close() {
    if (pipe_ == nullptr) return absl::OkStatus();
    absl::Status why = std::exchange(pipe_, nullptr)->End(absl::OkStatus());
    task_->Cancel();
    return why;
  }

  absl::Status Explain(const absl::Status& why) const {
    if (why.ok()) return object_.connection.TooSlow();
    if (!absl::IsAlreadyExists(why) && !absl::IsOutOfRange(why) &&
        !absl::IsNotFound(why)) {
      return why;
    }
    return absl::NotFoundError(absl::StrCat(
        Quote(object_.key),
        " was deleted or replaced while it was being read; see `posenc store "
        "list` for the available versions"));
  }

  const ObjectInfo object_;
  int64_t run_start_ = 0;  // Of the reads that followed one another.
  int64_t position_ = 0;

  // The response in progress, which ends at `end_`. There is none if `pipe_` is
  // null.
  std::shared_ptr<Pipe> pipe_;
  std::shared_ptr<S3Task> task_;
  int64_t end_ = 0;
};

class Object : public Storage::File {
 public:
  explicit Object(ObjectInfo info) : info_(std::move(info)) {}

  int64_t size() const override { return info_.size; }
  bool is_remote() const override { return true; }

  std::unique_ptr<Storage::Reader> NewReader() const override {
    return std::make_unique<ObjectReader>(info_);
  }

 private:
  ObjectInfo info_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Storage::File>> OpenObject(
    S3Connection& connection, const std::string& key) {
  s3::GetObjectRequest request;
  request.WithKey(key).WithRange(ByteRange(0, kHeadBytes));
  const absl::StatusOr<s3::GetObjectResult> result =
      connection.Run([request](const S3Task& task) {
        return task.Send(&S3::GetObject, request);
      });
  // An empty object has no range.
  if (absl::IsOutOfRange(result.status())) return FileOfBytes(connection, {});
  POSENC_RETURN_IF_ERROR(result.status());

  // As in "bytes 0-16383/1000000".
  const std::string& range = result->GetContentRange();
  int64_t size = 0;
  if (!absl::SimpleAtoi(range.substr(range.rfind('/') + 1), &size)) {
    size = result->GetContentLength();
  }
  Buffer head(std::min(size, kHeadBytes));
  if (!result->GetBody().read(reinterpret_cast<char*>(head.data()),
                              std::ssize(head.span()))) {
    return connection.TooSlow();
  }
  return std::make_shared<Object>(ObjectInfo{connection, key, result->GetETag(),
                                             size, std::move(head).Share()});
}

std::shared_ptr<const Storage::File> FileOfBytes(S3Connection& connection,
                                                 const SharedBytes& bytes) {
  return std::make_shared<Object>(ObjectInfo{
      .connection = connection, .size = bytes.size(), .head = bytes});
}

std::string ByteRange(int64_t start, int64_t end) {
  return absl::StrCat("bytes=", start, "-", end - 1);
}

}  // namespace posenc
