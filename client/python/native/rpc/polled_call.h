#ifndef POSENC_CLIENT_PYTHON_NATIVE_RPC_POLLED_CALL_H_
#define POSENC_CLIENT_PYTHON_NATIVE_RPC_POLLED_CALL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "client/python/native/rpc/copy_chunk.h"
#include "core/tensor/bytes.h"
#include "core/tensor/scattered_bytes.h"
#include "grpcpp/generic/generic_stub.h"

namespace posenc {

// One attempt at a gRPC call. It has no thread of its own, and never waits for
// longer than it is told to. So its caller can make the requests, and look for
// Ctrl-C, between two waits.
//
// Cancel() is thread-safe. The rest is for one thread at a time.
class PolledCall {
 public:
  struct Options {
    std::string path;
    std::string token;  // An empty one is not sent.
    absl::Duration timeout;
    bool wait_for_ready = false;
  };

  // Dropping the last reference cancels the call, and does not wait for the
  // server. Nothing is sent before the first Send().
  static std::shared_ptr<PolledCall> Create(
      const std::shared_ptr<grpc::Channel>& channel, const Options& options);

  // Returns once one of the next three is true, or at `until`.
  void Wait(absl::Time until);

  bool wants_request() const { return can_write_ && !writing_; }
  bool has_response() const { return response_.has_value(); }
  bool has_ended() const { return has_ended_; }

  // These two need wants_request().
  void Send(const grpc::ByteBuffer& request, bool is_last);
  void EndRequests();

  // Needs has_response().
  ScatteredBytes TakeResponse();

  // Passes the next responses to `copy`, to fill `out` from its start, and
  // returns how many bytes that wrote. It goes on until `until`, or until the
  // call wants a request. A response that `copy` refuses is left to be taken.
  int64_t TakeRows(CopyChunk& copy, int64_t first_row, int64_t row_bytes,
                   MutableByteSpan out, absl::Time until);

  // These two need has_ended().
  const grpc::Status& status() const { return status_; }
  std::string Trailer(const char* key) const;

  void Cancel() { context_.TryCancel(); }

 private:
  PolledCall() = default;

  static void Free(PolledCall* call);

  bool is_busy() const { return writing_ || reading_ || finishing_; }

  // Notes the end of one operation, or returns false at `until`.
  bool Poll(absl::Time until);
  void Read();

  // Each is used by those after it.
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;

  // The operations in progress. Each one's tag is the address of its flag.
  bool writing_ = false;
  bool reading_ = false;
  bool finishing_ = false;

  bool has_begun_ = false;
  bool can_write_ = true;
  bool has_ended_ = false;
  grpc::ByteBuffer arriving_;
  std::optional<ScatteredBytes> response_;
  grpc::Status status_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_PYTHON_NATIVE_RPC_POLLED_CALL_H_
