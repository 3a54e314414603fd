#ifndef POSENC_SERVER_JOB_REACTOR_H_
#define POSENC_SERVER_JOB_REACTOR_H_

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/time/time.h"
#include "core/engine/job.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/call_record.h"
#include "server/limits/admission.h"
#include "server/limits/budget.h"
#include "server/limits/worker_pool.h"

namespace posenc {

// Room and threads for one class of calls.
struct Lane {
  Lane(Admission::Limits limits, int threads)
      : admission(limits),
        // Much of the room stays for calls that need no object store.
        pool(threads, WorkerPool::kSlowTask,
             std::min(limits.calls, limits.bytes / kUploadBytes) / 2) {}

  Admission admission;
  WorkerPool pool;  // Its tasks hold tickets, so it goes first.
};

struct Timeouts {
  // How long a call waits for room before it is refused.
  absl::Duration queue = absl::Seconds(2);

  // How long a call may go without its client sending or reading a message.
  absl::Duration stall = absl::Seconds(60);

  // The same, while another call waits for its room.
  absl::Duration stall_in_the_way() const { return stall / 10; }
};

// Drives one call, and frees itself when that is over.
//
// On the wire every kind of call is a stream in both directions. We parse
// requests ourselves, because gRPC reports one that it cannot parse as the
// clean end of the stream.
//
// It reads nothing until the call is admitted. Then it holds at most the
// request that the job works on and the next, and two responses that gRPC has
// not sent. So a slow reader stops the job, a stopped job stops the sender, and
// memory does not depend on the length of a stream. A cancellation or a
// deadline ends the work after the step in progress.
//
// Steps run on the lane's workers, but for those that the job can do at once.
class JobReactor
    : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  // Runs `job` in `lane`, with `bytes` set aside for it. If `job` is an error
  // of AccessPolicy's, the call ends with that.
  static std::shared_ptr<JobReactor> Start(
      absl::StatusOr<std::unique_ptr<Job>> job, Lane& lane, int64_t bytes,
      CallRecord record, grpc::CallbackServerContext& context);

  // Ends the call if it has waited too long. Any thread may call it, also after
  // the call is over.
  virtual void CheckTimeouts(const Timeouts& timeouts) = 0;
};

}  // namespace posenc

#endif  // POSENC_SERVER_JOB_REACTOR_H_
