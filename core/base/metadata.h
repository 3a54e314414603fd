// The keys of gRPC metadata that servers and clients agree on.

#ifndef POSENC_CORE_BASE_METADATA_H_
#define POSENC_CORE_BASE_METADATA_H_

namespace posenc {

// In a request: "Bearer TOKEN".
inline constexpr const char* kAuthorizationKey = "authorization";

// In a request, and in the trailer: the call's name in the log.
inline constexpr const char* kRequestIdKey = "x-request-id";

// In the trailer of a refusal: how many milliseconds to stay away. gRPC's own
// retries obey it too.
inline constexpr const char* kRetryDelayKey = "grpc-retry-pushback-ms";

// How the message of UNAVAILABLE begins if the server is up, but its store is
// not.
inline constexpr const char* kStoreOutage = "the object store ";

}  // namespace posenc

#endif  // POSENC_CORE_BASE_METADATA_H_
