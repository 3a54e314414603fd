// The code that differs between gRPC 1.51 and current versions.

#ifndef POSENC_SERVER_GRPC_VERSIONS_H_
#define POSENC_SERVER_GRPC_VERSIONS_H_

#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "server/security/certificates.h"

namespace posenc {

// TLS credentials that pick up any change to `certificates` at the next
// handshake. `certificates` must already hold a valid certificate, and must
// outlive the server.
//
// gRPC's own file watcher is not used, because it would replace a working
// certificate with a broken one.
std::shared_ptr<grpc::ServerCredentials> NewTlsCredentials(
    Certificates& certificates);

// Sends gRPC's own messages to our log, so that they keep its format.
void RedirectGrpcLog();

}  // namespace posenc

#endif  // POSENC_SERVER_GRPC_VERSIONS_H_
