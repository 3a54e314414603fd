// Hands bytes between core and gRPC without copying them.

#ifndef POSENC_WIRE_BYTE_BUFFERS_H_
#define POSENC_WIRE_BYTE_BUFFERS_H_

#include "core/tensor/frame.h"
#include "core/tensor/scattered_bytes.h"
#include "grpcpp/support/byte_buffer.h"

namespace posenc {

// The payload stays alive until gRPC has sent it.
grpc::ByteBuffer ToByteBuffer(Frame frame);

// Empties `message`. One that cannot be read gives no bytes.
ScatteredBytes TakeBytes(grpc::ByteBuffer& message);

}  // namespace posenc

#endif  // POSENC_WIRE_BYTE_BUFFERS_H_
