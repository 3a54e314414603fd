#ifndef POSENC_SERVER_SWITCHBOARD_H_
#define POSENC_SERVER_SWITCHBOARD_H_

#include <memory>
#include <mutex>
#include <vector>

#include "grpcpp/server_context.h"
#include "server/job_reactor.h"
#include "server/limits/budget.h"
#include "server/limits/ticker.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/security/access.h"

namespace posenc {

// What every call passes through: it checks the caller's right, gives the call
// its lane, and times it. Small calls have a lane of their own, so that they
// never wait behind streams. Thread-safe, and must outlive its calls.
class Switchboard {
 public:
  Switchboard(const Budget& budget, Timeouts timeouts,
              const AccessPolicy& access, Metrics& metrics);

  // `route` and `method` must outlive the call.
  JobReactor* Answer(const Route& route, const Metrics::OfMethod& method,
                     grpc::CallbackServerContext& context);

  Admission::Load streams() const { return streams_.admission.load(); }
  Admission::Load small_calls() const { return small_calls_.admission.load(); }

 private:
  void CheckCalls();

  const Timeouts timeouts_;
  const AccessPolicy& access_;
  Metrics& metrics_;
  Lane streams_;
  Lane small_calls_;

  std::mutex mutex_;
  // Guarded by mutex_. Some may have ended.
  std::vector<std::weak_ptr<JobReactor>> calls_;
  Ticker timer_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SWITCHBOARD_H_
