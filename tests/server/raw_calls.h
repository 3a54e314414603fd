// Calls to any method, with any bytes.

#ifndef POSENC_TESTS_SERVER_RAW_CALLS_H_
#define POSENC_TESTS_SERVER_RAW_CALLS_H_

#include <future>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "grpcpp/generic/generic_stub.h"
#include "tests/support/test_server.h"

namespace posenc {

// Every method that the schemas declare, found as reflection finds them.
inline std::vector<const google::protobuf::MethodDescriptor*> AllMethods() {
  std::vector<const google::protobuf::MethodDescriptor*> methods;
  for (const std::string name : {"Encoding", "Store", "Inspect"}) {
    const google::protobuf::ServiceDescriptor* service =
        google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
            "posenc.v1." + name + "Service");
    EXPECT_NE(service, nullptr) << name;
    for (int i = 0; service != nullptr && i < service->method_count(); ++i) {
      methods.push_back(service->method(i));
    }
  }
  return methods;
}

inline std::string PathOf(const google::protobuf::MethodDescriptor& method) {
  return absl::StrCat("/", method.service()->full_name(), "/", method.name());
}

// Makes a call with one request, and returns the response.
inline absl::StatusOr<std::string> CallRaw(
    const TestServer& server, const std::string& path, const std::string& bytes,
    const std::string& authorization = "") {
  grpc::Slice slice(bytes);
  const grpc::ByteBuffer request(&slice, 1);
  grpc::ByteBuffer response;
  grpc::ClientContext context;
  if (!authorization.empty()) {
    context.AddMetadata("authorization", authorization);
  }
  std::promise<grpc::Status> done;
  grpc::GenericStub stub(server.NewChannel());
  stub.UnaryCall(&context, path, {}, &request, &response,
                 [&](const grpc::Status& status) { done.set_value(status); });
  POSENC_RETURN_IF_ERROR(FromGrpc(done.get_future().get()));
  POSENC_RETURN_IF_ERROR(FromGrpc(response.DumpToSingleSlice(&slice)));
  return std::string(slice.begin(), slice.end());
}

}  // namespace posenc

#endif  // POSENC_TESTS_SERVER_RAW_CALLS_H_
