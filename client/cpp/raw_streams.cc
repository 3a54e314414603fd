#include "client/cpp/raw_streams.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "core/base/metadata.h"
#include "core/base/status.h"
#include "grpcpp/generic/generic_stub.h"
#include "wire/byte_buffers.h"

namespace posenc::client_internal {
namespace {

// gRPC's generic stub has no blocking calls. This makes its operations block,
// for a reading and a writing thread at once. Whichever of the two polls the
// queue also passes on the other's result.
class BlockingQueue {
 public:
  grpc::CompletionQueue* queue() { return &queue_; }

  // Calls `start` with a tag, and returns whether that operation succeeded.
  bool Await(absl::FunctionRef<void(void*)> start) {
    std::optional<bool> result;
    start(&result);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return result.has_value() || !is_polled_; });
      if (result.has_value()) return *result;
      is_polled_ = true;
      lock.unlock();
      void* tag = nullptr;
      bool ok = false;
      queue_.Next(&tag, &ok);
      lock.lock();
      *static_cast<std::optional<bool>*>(tag) = ok;
      is_polled_ = false;
      changed_.notify_all();
    }
  }

 private:
  grpc::CompletionQueue queue_;
  std::mutex mutex_;  // Guards is_polled_ and the results.
  std::condition_variable changed_;
  bool is_polled_ = false;
};

std::optional<absl::Duration> RetryDelayOf(const grpc::ClientContext& context) {
  const auto& trailer = context.GetServerTrailingMetadata();
  const auto found = trailer.find(kRetryDelayKey);
  uint32_t milliseconds = 0;
  if (found == trailer.end() ||
      !absl::SimpleAtoi({found->second.data(), found->second.size()},
                        &milliseconds)) {
    return std::nullopt;
  }
  return absl::Milliseconds(milliseconds);
}

// Only a broken connection, an overload or an upload that arrived damaged is
// worth another attempt.
Attempt AttemptOf(const grpc::Status& status,
                  const grpc::ClientContext& context) {
  const grpc::StatusCode code = status.error_code();
  const std::string message = status.error_message();
  // A damaged store has the same code, but another attempt would not help it.
  if (code == grpc::DATA_LOSS &&
      absl::StrContains(message, ".checksum at row ")) {
    return Attempt::Damaged("the upload");
  }
  // A server's gRPC that runs out of buffers resets streams, whoever filled
  // them. That is an overload, but it comes with no delay to wait for.
  const bool was_reset = code == grpc::RESOURCE_EXHAUSTED &&
                         (absl::StrContains(message, "RST_STREAM") ||
                          absl::StrContains(message, "Buffers full"));
  // We report our own cancellations otherwise, so this one is a server's.
  return {.status = absl::Status(static_cast<absl::StatusCode>(code), message),
          .retryable =
              code == grpc::UNAVAILABLE || code == grpc::CANCELLED || was_reset,
          .retry_delay =
              was_reset ? absl::Milliseconds(250) : RetryDelayOf(context)};
}

// One attempt at a call.
class GrpcCall {
 public:
  GrpcCall(const Call& call, const std::string& token) : call_(call) {
    if (call.deadline != absl::InfiniteFuture()) {
      context_.set_deadline(absl::ToChronoTime(call.deadline));
    }
    if (!token.empty()) {
      context_.AddMetadata(kAuthorizationKey, "Bearer " + token);
    }
  }

  Attempt RunUnary(grpc::GenericStub& stub, Send send, Receive receive) {
    grpc::ByteBuffer request;
    const absl::Status sent = send([&](Frame frame) {
      request = ToByteBuffer(std::move(frame));
      return true;
    });
    if (!sent.ok()) return {sent};
    const auto reader =
        stub.PrepareUnaryCall(&context_, call_.path, request, queue_.queue());
    reader->StartCall();
    grpc::ByteBuffer response;
    grpc::Status status;
    queue_.Await([&](void* tag) { reader->Finish(&response, &status, tag); });
    if (!status.ok()) return AttemptOf(status, context_);
    return {receive(TakeBytes(response))};
  }

  Attempt RunStream(grpc::GenericStub& stub, Send send, Receive receive) {
    stream_ = stub.PrepareCall(&context_, call_.path, queue_.queue());
    absl::Status sent;
    absl::Status received;
    if (queue_.Await([&](void* tag) { stream_->StartCall(tag); })) {
      // A server whose responses are not read stops reading.
      std::jthread sender;
      if (call_.kind == Call::Kind::kExchange) {
        sender = std::jthread([&] { sent = SendAll(send); });
      } else {
        sent = SendAll(send);
      }
      received = ReceiveAll(receive);
    }
    grpc::Status status;
    queue_.Await([&](void* tag) { stream_->Finish(&status, tag); });
    if (!sent.ok()) return {sent};
    return received.ok() ? AttemptOf(status, context_) : Attempt{received};
  }

 private:
  absl::Status SendAll(Send send) {
    bool is_open = true;
    absl::Status status = send([&](Frame frame) {
      const grpc::ByteBuffer request = ToByteBuffer(std::move(frame));
      is_open = is_open &&
                queue_.Await([&](void* tag) { stream_->Write(request, tag); });
      return is_open;
    });
    if (!status.ok()) {
      context_.TryCancel();
    } else if (is_open) {
      queue_.Await([&](void* tag) { stream_->WritesDone(tag); });
    }
    return status;
  }

  absl::Status ReceiveAll(Receive receive) {
    grpc::ByteBuffer response;
    while (queue_.Await([&](void* tag) { stream_->Read(&response, tag); })) {
      if (absl::Status status = receive(TakeBytes(response)); !status.ok()) {
        context_.TryCancel();
        return status;
      }
    }
    return absl::OkStatus();
  }

  const Call& call_;

  // Each is used by those after it.
  BlockingQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

class GrpcTransport : public Transport {
 public:
  GrpcTransport(std::shared_ptr<grpc::Channel> channel, std::string token,
                ChannelFactory new_channel)
      : token_(std::move(token)),
        new_channel_(std::move(new_channel)),
        channel_(std::move(channel)) {}

  Attempt Run(const Call& call, Send send, Receive receive) override {
    // gRPC would abort.
    if (!absl::c_all_of(token_, absl::ascii_isgraph)) {
      return {InvalidArgument(
          "the token has a space or a character that is not ASCII; set "
          "POSENC_TOKEN to the token alone")};
    }
    grpc::GenericStub stub(channel());
    GrpcCall attempt(call, token_);
    return call.kind == Call::Kind::kUnary
               ? attempt.RunUnary(stub, send, receive)
               : attempt.RunStream(stub, send, receive);
  }

  bool WaitUntilConnected(absl::Time deadline) override {
    const absl::Duration turn =
        std::min(kReconnectTime, (deadline - absl::Now()) / 2);
    while (absl::Now() < deadline) {
      // Waiting here also drives the channel's own attempts to reconnect.
      if (channel()->WaitForConnected(
              absl::ToChronoTime(std::min(deadline, absl::Now() + turn))) ||
          TryNewChannel(deadline)) {
        return true;
      }
    }
    return false;
  }

 private:
  // How long to wait for the channel in use, and then for a new one.
  static constexpr absl::Duration kReconnectTime = absl::Milliseconds(250);
  static constexpr absl::Duration kNewChannelTime = absl::Seconds(1);

  std::shared_ptr<grpc::Channel> channel() {
    const std::lock_guard lock(mutex_);
    return channel_;
  }

  // Tries at most once a second. Calls on the old channel carry on.
  bool TryNewChannel(absl::Time deadline) {
    const absl::Time now = absl::Now();
    {
      const std::lock_guard lock(mutex_);
      if (!new_channel_ || now >= deadline || now < next_try_) return false;
      next_try_ = now + kNewChannelTime;
    }
    std::shared_ptr<grpc::Channel> channel = new_channel_();
    if (!channel->WaitForConnected(
            absl::ToChronoTime(std::min(deadline, now + kNewChannelTime)))) {
      return false;
    }
    const std::lock_guard lock(mutex_);
    channel_.swap(channel);
    return true;
  }

  const std::string token_;
  const ChannelFactory new_channel_;

  std::mutex mutex_;  // Guards all below.
  std::shared_ptr<grpc::Channel> channel_;
  absl::Time next_try_ = absl::InfinitePast();
};

}  // namespace

std::shared_ptr<Transport> NewGrpcTransport(
    std::shared_ptr<grpc::Channel> channel, std::string token,
    ChannelFactory new_channel) {
  return std::make_shared<GrpcTransport>(std::move(channel), std::move(token),
                                         std::move(new_channel));
}

}  // namespace posenc::client_internal
