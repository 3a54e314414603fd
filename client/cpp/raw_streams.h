// Streams whose messages we serialise and parse ourselves, so that their chunks
// need not be copied. Private to the library.

#ifndef POSENC_CLIENT_CPP_RAW_STREAMS_H_
#define POSENC_CLIENT_CPP_RAW_STREAMS_H_

#include <memory>

#include "client/cpp/options.h"
#include "google/protobuf/message.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/sync_stream.h"

namespace posenc::client_internal {

// In both, `path` is a literal such as "/posenc.v1.EncodingService/GetTable".

std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> StartDownload(
    const Endpoint& endpoint, const char* path, grpc::ClientContext& context,
    const google::protobuf::Message& request);

std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>>
StartExchange(const Endpoint& endpoint, const char* path,
              grpc::ClientContext& context);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_RAW_STREAMS_H_
