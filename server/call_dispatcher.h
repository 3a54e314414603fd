#ifndef POSENC_SERVER_CALL_DISPATCHER_H_
#define POSENC_SERVER_CALL_DISPATCHER_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/engine/engine.h"
#include "grpcpp/generic/async_generic_service.h"
#include "server/job_reactor.h"
#include "server/limits/budget.h"
#include "server/limits/ticker.h"
#include "server/metrics.h"
#include "server/security/access.h"

namespace posenc {

// A call that has not been admitted yet.
struct NewCall {
  absl::StatusOr<std::unique_ptr<Job>> job;  // Or an error of AccessPolicy's.
  Lane& lane;
  int64_t bytes;  // To reserve, besides what the job declares.
  CallRecord record;
};

// Receives every call from gRPC. It checks the caller's permission, starts the
// engine's job in a lane, and watches the call's timeouts. Small calls have a
// lane of their own, so that they never wait behind streams.
//
// It is a generic service because a generated one reads a unary call's request
// before we could check the token or admit the call.
//
// Thread-safe. It must outlive its calls, and its arguments must outlive it.
class CallDispatcher : public grpc::CallbackGenericService {
 public:
  CallDispatcher(Engine& engine, const Budget& budget, Timeouts timeouts,
                 const AccessPolicy& access, Metrics& metrics);

  // The first half of that, for a call over HTTP too. The last two arguments
  // are the call's metadata of those names.
  NewCall Open(const Method& method, std::string peer,
               std::optional<absl::string_view> authorization,
               std::optional<absl::string_view> request_id);

  const Timeouts& timeouts() const { return timeouts_; }
  Admission::Load streams() const { return streams_.admission.load(); }
  Admission::Load small_calls() const { return small_calls_.admission.load(); }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  void CheckCalls();

  Engine& engine_;
  const Budget budget_;
  const Timeouts timeouts_;
  const AccessPolicy& access_;
  Metrics& metrics_;
  std::map<const Method*, Metrics::PerMethod> method_metrics_;
  Lane streams_;
  Lane small_calls_;

  std::mutex mutex_;
  // Guarded by mutex_. Some may have ended.
  std::vector<std::weak_ptr<JobReactor>> calls_;
  Ticker timer_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_CALL_DISPATCHER_H_
