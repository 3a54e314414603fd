#ifndef POSENC_CORE_FORMATS_IO_CERTIFICATES_H_
#define POSENC_CORE_FORMATS_IO_CERTIFICATES_H_

#include <cstdlib>
#include <filesystem>
#include <string>

namespace posenc {

// The file of the certificates that this system trusts, or else nothing. The
// wheel's own OpenSSL and libcurl do not know where it is.
inline std::string SystemCertificates() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE")) return chosen;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt"}) {
    std::error_code ignored;
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return "";
}

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_CERTIFICATES_H_
