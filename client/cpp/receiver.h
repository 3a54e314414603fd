// The receiving half of a streaming call. Private to the library.

#ifndef POSENC_CLIENT_CPP_RECEIVER_H_
#define POSENC_CLIENT_CPP_RECEIVER_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "client/cpp/retry.h"
#include "core/tensor/chunk.h"
#include "core/tensor/frame.h"
#include "core/tensor/stream.h"
#include "posenc/v1/encoding_service.pb.h"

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

  // Makes one attempt at a call whose rows begin at `first_row`, and keeps the
  // header of its result.
  template <typename Response, typename Header>
  Attempt Run(const Endpoint& endpoint, const Call& call, Send send,
              int64_t first_row, std::optional<Header>& header) {
    checker_.reset();
    made_progress_ = arrived_damaged_ = false;
    Response response;
    const auto receive = [&](const ScatteredBytes& bytes) {
      const std::optional<ScatteredBytes> data =
          ParseAroundData(bytes, response);
      if (!data) return MalformedResponse("a message cannot be parsed");
      if (response.has_chunk()) return OnChunk(response.chunk(), *data);
      if (response.has_header()) {
        POSENC_RETURN_IF_ERROR(OnHeader(response.header().tensor(), first_row));
        header = response.header();
      }
      return absl::OkStatus();
    };
    return Conclude(RunOnce(endpoint, call, send, receive));
  }

 private:
  absl::Status OnHeader(const v1::TensorInfo& tensor, int64_t first_row);
  absl::Status OnChunk(const v1::Chunk& chunk, const ScatteredBytes& data);
  Attempt Conclude(Attempt attempt) const;

  const int row_axes_;
  TensorSink& sink_;
  std::optional<v1::TensorInfo> tensor_;
  int64_t row_bytes_ = 0;
  int64_t next_row_ = 0;

  // Of the current attempt.
  std::optional<ChunkChecker> checker_;
  bool made_progress_ = false;
  bool arrived_damaged_ = false;
};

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
