#ifndef POSENC_SERVER_JOB_REACTOR_H_
#define POSENC_SERVER_JOB_REACTOR_H_

#include <memory>
#include <string>

#include "core/jobs/job.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"
#include "server/worker_pool.h"

namespace posenc {

// On the wire every kind of call is a stream in both directions. We parse
// requests ourselves, because gRPC reports one that it cannot parse as the
// clean end of the stream.
using RawReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Starts the reactor that drives `job` for one call, with its steps on `pool`.
// It frees itself when the call is over. `method` is for the log.
//
// It holds at most one request that the job has not taken, and two responses
// that gRPC has not. So a slow reader stops the job, a stopped job stops the
// sender, and memory does not depend on the length of a stream. A cancellation
// or a deadline ends the work after the step in progress.
RawReactor* StartJobReactor(std::unique_ptr<Job> job, WorkerPool& pool,
                            grpc::CallbackServerContext& context,
                            std::string method);

}  // namespace posenc

#endif  // POSENC_SERVER_JOB_REACTOR_H_
