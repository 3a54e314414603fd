#include "server/job_service.h"

#include "absl/strings/str_cat.h"
#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "grpcpp/impl/rpc_service_method.h"

namespace posenc {

JobService::JobService(const ServiceRoutes& service, Switchboard& switchboard,
                       Metrics& metrics) {
  namespace internal = grpc::internal;
  for (const Route& route : service.routes) {
    methods_.push_back({absl::StrCat("/", service.service, "/", route.method),
                        route, metrics.AddMethod(route.method)});
    const Method& method = methods_.back();
    AddMethod(new internal::RpcServiceMethod(
        method.path.c_str(), internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        methods_.size() - 1,
        new internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
            [&method, &switchboard](grpc::CallbackServerContext* context) {
              return switchboard.Answer(method.route, method.metrics, *context);
            }));
  }
}

}  // namespace posenc
