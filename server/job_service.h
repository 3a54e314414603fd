#ifndef POSENC_SERVER_JOB_SERVICE_H_
#define POSENC_SERVER_JOB_SERVICE_H_

#include <deque>
#include <string>

#include "grpcpp/impl/service_type.h"
#include "server/routes.h"
#include "server/switchboard.h"

namespace posenc {

// A gRPC service whose every call is a job, driven by the one reactor.
//
// It registers its methods as generated code does. The generated services
// cannot be used, because they want another kind of reactor for each kind of
// call, and gRPC's generic service is invisible to reflection.
class JobService : public grpc::Service {
 public:
  // `switchboard` and `metrics` must outlive every call.
  JobService(const ServiceRoutes& service, Switchboard& switchboard,
             Metrics& metrics);

 private:
  struct Method {
    std::string path;
    Route route;
    Metrics::OfMethod metrics;
  };

  std::deque<Method> methods_;  // gRPC and the calls point into these.
};

}  // namespace posenc

#endif  // POSENC_SERVER_JOB_SERVICE_H_
