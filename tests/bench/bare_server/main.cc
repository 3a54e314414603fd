// posenc-bare-server is gRPC with none of posenc's work. It prints its address
// on loopback. GetRows gets a ready answer, and an unknown method an echo.
//
// With --fixed-window, its flow control is that of a small posenc-server.

#include <atomic>
#include <iostream>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/tensor/chunk.h"
#include "core/tensor/tensor_info.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "server/limits/budget.h"

namespace posenc {
namespace {

// Answers one row of 512 zeros, in a unary call as the health check is.
class ReadyRow : public v1::EncodingService::CallbackService {
 public:
  ReadyRow() {
    const std::string row(512 * sizeof(float), '\0');
    *answer_.mutable_header()->mutable_tensor() =
        MakeTensorInfo(v1::DTYPE_FLOAT32, {1, 512});
    answer_.mutable_chunk()->set_checksum(Checksum(AsBytes(row)));
    answer_.mutable_chunk()->set_data(row);
  }

  grpc::ServerUnaryReactor* GetRows(grpc::CallbackServerContext* context,
                                    const v1::GetRowsRequest* /*request*/,
                                    v1::GetRowsResponse* response) override {
    *response = answer_;
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

 private:
  v1::GetRowsResponse answer_;
};

// Sends each message back by reference, while it reads the next.
class EchoReactor : public grpc::ServerGenericBidiReactor {
 public:
  EchoReactor() { StartRead(&arriving_); }

  void OnReadDone(bool ok) override {
    has_ended_ = !ok;
    ContinueAfterBoth();
  }

  void OnWriteDone(bool /*ok*/) override { ContinueAfterBoth(); }
  void OnDone() override { delete this; }

 private:
  void ContinueAfterBoth() {
    if (--pending_ > 0) return;
    if (has_ended_) return Finish(grpc::Status::OK);
    leaving_.Swap(&arriving_);
    arriving_.Clear();
    pending_ = 2;
    StartRead(&arriving_);
    StartWrite(&leaving_);
  }

  grpc::ByteBuffer arriving_;
  grpc::ByteBuffer leaving_;
  std::atomic<int> pending_ = 1;
  bool has_ended_ = false;
};

class EchoService : public grpc::CallbackGenericService {
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    return new EchoReactor;
  }
};

int ServeBare(bool has_fixed_window) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  ReadyRow rows;
  EchoService echo;
  int port = 0;
  grpc::ServerBuilder builder;
  builder
      .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
      .RegisterService(&rows)
      .RegisterCallbackGenericService(&echo);
  if (has_fixed_window) {
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0)
        .AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
                            static_cast<int>(kMinReceiveWindowBytes))
        .AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE,
                            static_cast<int>(kMaxMessageBytes));
  }
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return 2;
  std::cout << "127.0.0.1:" << port << std::endl;
  server->Wait();
  return 0;
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) {
  return posenc::ServeBare(argc > 1 &&
                           std::string(argv[1]) == "--fixed-window");
}
