#ifndef POSENC_SERVER_SECURITY_CERTIFICATES_H_
#define POSENC_SERVER_SECURITY_CERTIFICATES_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "openssl/types.h"

namespace posenc {

// The parts of a server's TLS: the paths of PEM files, or their contents.
struct TlsParts {
  std::string certificate;  // With any intermediates after it.
  std::string key;
  std::string client_ca;  // For mutual TLS: who signs the clients' own.
};

// Holds the newest good certificates. Thread-safe.
class Certificates {
 public:
  explicit Certificates(bool is_mutual) : is_mutual_(is_mutual) {}

  bool is_mutual() const { return is_mutual_; }

  // Fails, naming the flag and changing nothing, unless a client could connect
  // with these contents.
  absl::Status Offer(TlsParts contents);

  // For gRPC: what was offered since the last call, if anything.
  std::optional<TlsParts> TakeNew();

  // For HTTP: what a new connection should use.
  std::shared_ptr<SSL_CTX> context() const;

 private:
  const bool is_mutual_;
  mutable std::mutex mutex_;  // Guards all below.
  std::optional<TlsParts> offered_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SECURITY_CERTIFICATES_H_
