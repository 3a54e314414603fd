// How a client's messages reach an engine: over gRPC, or within the process.
// Private to the library.

#ifndef POSENC_CLIENT_CPP_TRANSPORT_H_
#define POSENC_CLIENT_CPP_TRANSPORT_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "core/tensor/frame.h"
#include "core/tensor/scattered_bytes.h"

namespace posenc::client_internal {

// How one attempt at a call ended.
struct Attempt {
  // `what`, such as "row 5", arrived with a wrong checksum.
  static Attempt Damaged(absl::string_view what);

  absl::Status status;
  bool retryable = false;
  bool made_progress = false;

  // How long an overloaded server asked us to stay away.
  std::optional<absl::Duration> retry_delay;
};

// Sends one request. Returns false if the call is over; its status says why.
using Write = absl::FunctionRef<bool(Frame)>;

// Writes all of a call's requests, and takes one response. If either fails, the
// call is cancelled and ends with that error.
using Send = absl::FunctionRef<absl::Status(Write)>;
using Receive = absl::FunctionRef<absl::Status(const ScatteredBytes&)>;

struct Call {
  enum class Kind {
    kUnary,     // One request and one response.
    kInTurn,    // The responses come after the last request.
    kExchange,  // Responses come while requests are sent.
  };

  const char* path;  // Such as "/posenc.v1.EncodingService/GetTable".
  Kind kind;
  absl::Time deadline;
};

// Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  // Makes one attempt at a call. `receive` runs on the calling thread, and so
  // does `send`, except perhaps in an exchange.
  virtual Attempt Run(const Call& call, Send send, Receive receive) = 0;

  // Returns whether another attempt can reach the other side before `deadline`.
  virtual bool WaitUntilConnected(absl::Time deadline) = 0;
};

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_TRANSPORT_H_
