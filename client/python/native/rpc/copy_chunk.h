// The one function that _posenc_native.rpc takes from the engine's extension.
// It cannot have its own copy, since that needs the generated messages, and
// Protocol Buffers aborts if a process registers those twice.

#ifndef POSENC_CLIENT_PYTHON_NATIVE_RPC_COPY_CHUNK_H_
#define POSENC_CLIENT_PYTHON_NATIVE_RPC_COPY_CHUNK_H_

#include <cstdint>

#include "core/tensor/bytes.h"
#include "core/tensor/scattered_bytes.h"

namespace posenc {

// Copies the data of `response` to the start of `out`, and returns its size. It
// copies nothing unless the response is a plain chunk with a correct checksum,
// whose whole rows begin at `first_row` and fit.
using CopyChunk = int64_t(const ScatteredBytes& response, int64_t first_row,
                          int64_t row_bytes, MutableByteSpan out);

// A capsule with a pointer to it.
inline constexpr const char* kCopyChunkName =
    "_posenc_native.engine.copy_chunk";

}  // namespace posenc

#endif  // POSENC_CLIENT_PYTHON_NATIVE_RPC_COPY_CHUNK_H_
