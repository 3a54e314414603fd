#ifndef POSENC_SERVER_SECURITY_SECRETS_H_
#define POSENC_SERVER_SECURITY_SECRETS_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/security/access.h"
#include "server/security/certificates.h"
#include "server/security/watched_files.h"

namespace posenc {

struct SecurityOptions {
  // Paths. With none, there is no TLS.
  TlsParts tls;

  // With one, every call needs a token from it.
  std::string token_file;

  // Lets anybody change the store of a server that others can reach.
  bool allow_anonymous_writes = false;
};

// A server's tokens and certificates, as their files last held good ones.
class Secrets {
 public:
  // `is_local` says that only this machine can reach the server.
  static absl::StatusOr<std::unique_ptr<Secrets>> Load(
      const SecurityOptions& options, bool is_local);

  // Takes up the files that have changed, and tells `report` of each. What
  // fails stays as it was. Call it from one thread at a time.
  void Reload(const std::function<void(const std::string& what,
                                       const absl::Status&)>& report);

  const AccessPolicy& access() const { return access_; }

  // Null without TLS.
  Certificates* certificates() { return certificates_.get(); }

 private:
  explicit Secrets(Permission anonymous) : access_(anonymous) {}

  struct Source {
    std::string what;
    WatchedFiles files;
  };

  void WatchTokens(const std::string& path);
  void WatchCertificates(const TlsParts& paths);

  AccessPolicy access_;
  std::unique_ptr<Certificates> certificates_;
  std::vector<Source> sources_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_SECURITY_SECRETS_H_
