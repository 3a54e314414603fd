// The receiving half of a streaming call. Private to the library.

#ifndef POSENC_CLIENT_CPP_RECEIVER_H_
#define POSENC_CLIENT_CPP_RECEIVER_H_

#include <cstdint>
#include <optional>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/cpp/retry.h"
#include "core/tensor/chunk.h"
#include "core/tensor/frame.h"
#include "core/tensor/stream.h"
#include "grpcpp/client_context.h"
#include "posenc/v1/encoding_service.pb.h"
#include "wire/byte_buffers.h"

namespace posenc::client_internal {

// Checks the responses of one result, over all the attempts at it, and passes
// each good row to a sink once.
class Receiver {
 public:
  // A row is the last `row_axes` axes of the tensor, or with kAllButFirstAxis,
  // one entry of its first axis.
  static constexpr int kAllButFirstAxis = -1;
  Receiver(int row_axes, TensorSink& sink) : row_axes_(row_axes), sink_(sink) {}

  // The first row that the sink has not had.
  int64_t next_row() const { return next_row_; }

  // Reads one attempt's responses, which begin at `first_row`, and keeps its
  // header. Cancels the call if they go wrong.
  template <typename Response, typename Stream, typename Header>
  Attempt Receive(grpc::ClientContext& context, Stream& stream,
                  int64_t first_row, std::optional<Header>& header) {
    attempt_ = {};
    checker_.reset();
    Response response;
    for (grpc::ByteBuffer message;
         attempt_.status.ok() && stream.Read(&message);) {
      const std::optional<ScatteredBytes> data =
          ParseAroundData(TakeBytes(message), response);
      if (!data.has_value()) {
        OnGarbage();
      } else if (response.has_header()) {
        OnHeader(response.header().tensor(), first_row);
        if (attempt_.status.ok()) header = response.header();
      } else if (response.has_chunk()) {
        OnChunk(response.chunk(), *data);
      }
    }
    if (!attempt_.status.ok()) context.TryCancel();
    return attempt_;
  }

  // How the attempt ended, given the result of Receive() and the call's status.
  Attempt Conclude(const Attempt& received, const grpc::Status& status) const;

 private:
  void OnHeader(const v1::TensorInfo& tensor, int64_t first_row);
  void OnChunk(const v1::Chunk& chunk, const ScatteredBytes& data);
  void OnGarbage();

  const int row_axes_;
  TensorSink& sink_;
  std::optional<v1::TensorInfo> tensor_;
  int64_t row_bytes_ = 0;
  int64_t next_row_ = 0;

  // Of the current attempt.
  std::optional<ChunkChecker> checker_;
  Attempt attempt_;
};

// One attempt at a call that streams both ways. `send` runs on a thread of its
// own, since a server whose answers are not read stops reading.
template <typename Response, typename Stream, typename Header>
Attempt Exchange(grpc::ClientContext& context, Stream& stream,
                 absl::FunctionRef<absl::Status()> send, Receiver& receiver,
                 int64_t first_row, std::optional<Header>& header) {
  absl::Status sent;
  std::thread sender([&] {
    sent = send();
    if (sent.ok()) {
      stream.WritesDone();
    } else {
      context.TryCancel();
    }
  });
  const Attempt received =
      receiver.Receive<Response>(context, stream, first_row, header);
  sender.join();
  const Attempt attempt = receiver.Conclude(received, stream.Finish());
  return sent.ok() ? attempt : Attempt{.status = sent};
}

// Makes `chunk` hold `count` rows of `source`, from `first_row` on.
absl::Status ReadChunk(TensorSource& source, int64_t row_bytes,
                       int64_t first_row, int64_t count, v1::Chunk& chunk);

// Makes `request`, such as a GetTableRequest, continue at
// `first_row` the result that `header` declared.
template <typename Header, typename Request>
void ResumeAt(int64_t first_row, const Header& header, Request& request) {
  *request.mutable_spec() = header.spec();
  request.mutable_resume()->set_fingerprint(header.fingerprint());
  request.mutable_resume()->set_first_row(first_row);
}

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_RECEIVER_H_
