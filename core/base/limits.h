// The limits that servers and clients agree on. docs/reference/wire-format.md
// lists them.

#ifndef POSENC_CORE_BASE_LIMITS_H_
#define POSENC_CORE_BASE_LIMITS_H_

#include <cstdint>

namespace posenc {

inline constexpr int64_t kKiB = int64_t{1} << 10;
inline constexpr int64_t kMiB = int64_t{1} << 20;
inline constexpr int64_t kGiB = int64_t{1} << 30;

// Channels in a row of a table or of embeddings.
inline constexpr int64_t kMaxWidth = 65536;

// The largest magnitude of a position. Every integer up to it is a double.
inline constexpr int64_t kMaxPosition = int64_t{1} << 53;

// Tensor data in the result of one call.
inline constexpr int64_t kMaxResponseBytes = 64 * kGiB;

// Tensor data in one version of a stored table.
inline constexpr int64_t kMaxStoredBytes = 8 * kGiB;

// One message. This is gRPC's default, so stock clients need no settings.
inline constexpr int64_t kMaxMessageBytes = 4 * kMiB;

// Values in the one message that answers GetRows: 2 MiB of doubles.
inline constexpr int64_t kMaxGetRowsValues = 262144;

// The longest list of coordinates that our clients put in one message: under
// 2 MiB however they are encoded, which leaves room for the largest spec.
inline constexpr int64_t kMaxListedCoordinates = 200'000;

// Segments or spans in one request for position ids, so that the header of the
// answer fits a message.
inline constexpr int64_t kMaxSegments = 65536;

// The size that chunks and cached blocks aim for.
inline constexpr int64_t kChunkBytes = kMiB;

}  // namespace posenc

#endif  // POSENC_CORE_BASE_LIMITS_H_
