// What gRPC 1.51 and today's gRPC do in different ways.

#ifndef POSENC_SERVER_GRPC_VERSIONS_H_
#define POSENC_SERVER_GRPC_VERSIONS_H_

#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "server/security/certificates.h"

namespace posenc {

// TLS that takes what is new in `certificates` at each handshake. They must
// have had a good offer, and outlive the server.
//
// gRPC's own file watcher is not used, because it drops a working certificate
// for a broken one.
std::shared_ptr<grpc::ServerCredentials> NewTlsCredentials(
    Certificates& certificates);

// Sends gRPC's own messages to our log, so that they keep its format.
void AdoptGrpcLog();

}  // namespace posenc

#endif  // POSENC_SERVER_GRPC_VERSIONS_H_
