#include "server/security/certificates.h"

#include <ctime>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "openssl/err.h"
#include "openssl/pem.h"
#include "openssl/ssl.h"

namespace posenc {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), text.size()), BIO_free_all};
}

// Otherwise OpenSSL would ask at the terminal.
int NoPassword(char* /*out*/, int /*size*/, int /*writes*/, void* /*data*/) {
  return -1;
}

absl::StatusOr<std::vector<Owned<X509>>> ReadCertificates(
    const char* flag, const std::string& pem) {
  const Owned<BIO> reader = Reader(pem);
  std::vector<Owned<X509>> certificates;
  ERR_clear_error();
  while (X509* next =
             PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  // Any other error is a certificate that is damaged, or still being written.
  if (certificates.empty() ||
      ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return InvalidArgument(flag,
                           " is not whole PEM certificates; give a file with "
                           "-----BEGIN CERTIFICATE----- blocks");
  }
  return certificates;
}

absl::Status CheckContents(const TlsParts& contents) {
  POSENC_ASSIGN_OR_RETURN(const std::vector<Owned<X509>> chain,
                          ReadCertificates("--tls-cert", contents.certificate));
  X509* const own = chain.front().get();
  if (X509_cmp_current_time(X509_get0_notAfter(own)) < 0) {
    return InvalidArgument("--tls-cert has expired; renew it");
  }
  // The issuer's clock may be a little ahead.
  constexpr std::time_t kClockSkewSeconds = 300;
  if (std::time_t soon = std::time(nullptr) + kClockSkewSeconds;
      X509_cmp_time(X509_get0_notBefore(own), &soon) > 0) {
    return InvalidArgument(
        "--tls-cert is not valid yet; wait, or check the clock");
  }
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(contents.key).get(), nullptr, NoPassword,
                              nullptr),
      EVP_PKEY_free);
  if (key == nullptr) {
    return InvalidArgument(
        "--tls-key is not a PEM private key without a password; convert it "
        "with `openssl pkey`");
  }
  if (X509_check_private_key(own, key.get()) != 1) {
    return InvalidArgument(
        "--tls-key is not the key of the first certificate in --tls-cert; give "
        "a pair that belongs together");
  }
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate(context.get(), own) != 1) {
    return InvalidArgument(
        "--tls-cert is too weak for OpenSSL; issue one with P-256, or RSA of "
        "2048 bits, and SHA-256");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Certificates::Offer(TlsParts contents) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  POSENC_RETURN_IF_ERROR(CheckContents(contents));
  if (is_mutual_) {
    POSENC_RETURN_IF_ERROR(
        ReadCertificates("--tls-client-ca", contents.client_ca).status());
  }
  const std::lock_guard lock(mutex_);
  offered_ = std::move(contents);
  return absl::OkStatus();
}

std::optional<TlsParts> Certificates::TakeNew() {
  const std::lock_guard lock(mutex_);
  return std::exchange(offered_, std::nullopt);
}

}  // namespace posenc
