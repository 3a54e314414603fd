#include "server/job_service.h"

#include "absl/strings/str_cat.h"
#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "grpcpp/impl/rpc_service_method.h"
#include "server/job_reactor.h"

namespace posenc {

JobService::JobService(const ServiceRoutes& service, WorkerPool& pool) {
  namespace internal = grpc::internal;
  for (const Route& route : service.routes) {
    paths_.push_back(absl::StrCat("/", service.service, "/", route.method));
    AddMethod(new internal::RpcServiceMethod(
        paths_.back().c_str(), internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        paths_.size() - 1,
        new internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
            [route, &pool](grpc::CallbackServerContext* context) {
              return StartJobReactor(route.new_job(), pool, *context,
                                     route.method);
            }));
  }
}

}  // namespace posenc
