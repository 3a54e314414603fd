#ifndef POSENC_SERVER_SECURITY_CERTIFICATES_H_
#define POSENC_SERVER_SECURITY_CERTIFICATES_H_

#include <mutex>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace posenc {

// The parts of a server's TLS: the paths of PEM files, or their contents.
struct TlsParts {
  std::string certificate;  // With any intermediates after it.
  std::string key;
  std::string client_ca;  // For mutual TLS: who signs the clients' own.
};

// Holds the newest good certificates until the transport takes them.
// Thread-safe.
class Certificates {
 public:
  explicit Certificates(bool is_mutual) : is_mutual_(is_mutual) {}

  bool is_mutual() const { return is_mutual_; }

  // Fails, naming the flag and changing nothing, unless a client could connect
  // with these contents.
  absl::Status Offer(TlsParts contents);

  // What was offered since the last call, if anything.
  std::optional<TlsParts> TakeNew();

 private:
  const bool is_mutual_;
  std::mutex mutex_;
  std::optional<TlsParts> offered_;  // Guarded by mutex_.
};

}  // namespace posenc

#endif  // POSENC_SERVER_SECURITY_CERTIFICATES_H_
