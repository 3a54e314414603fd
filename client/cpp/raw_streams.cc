// These start a call as a generated stub does. gRPC's generic stub has no
// blocking streams.

#include "client/cpp/raw_streams.h"

#include "client/cpp/channel.h"
#include "grpcpp/impl/rpc_method.h"
#include "wire/byte_buffers.h"

namespace posenc::client_internal {

using ::grpc::ByteBuffer;
using ::grpc::internal::RpcMethod;

std::unique_ptr<grpc::ClientReader<ByteBuffer>> StartDownload(
    const Endpoint& endpoint, const char* path, grpc::ClientContext& context,
    const google::protobuf::Message& request) {
  return std::unique_ptr<grpc::ClientReader<ByteBuffer>>(
      grpc::internal::ClientReaderFactory<ByteBuffer>::Create(
          ChannelOf(endpoint).get(),
          RpcMethod(path, RpcMethod::SERVER_STREAMING), &context,
          ToByteBuffer(MessageFrame(request))));
}

std::unique_ptr<grpc::ClientReaderWriter<ByteBuffer, ByteBuffer>> StartExchange(
    const Endpoint& endpoint, const char* path, grpc::ClientContext& context) {
  return std::unique_ptr<grpc::ClientReaderWriter<ByteBuffer, ByteBuffer>>(
      grpc::internal::ClientReaderWriterFactory<ByteBuffer, ByteBuffer>::Create(
          ChannelOf(endpoint).get(), RpcMethod(path, RpcMethod::BIDI_STREAMING),
          &context));
}

}  // namespace posenc::client_internal
