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

absl::StatusOr<Owned<SSL_CTX>> NewContext(const TlsParts& contents) {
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
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  const bool is_strong = SSL_CTX_use_certificate(context.get(), own) == 1 &&
                         SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  if (!is_strong) {
    return InvalidArgument(
        "--tls-cert is too weak for OpenSSL; issue one with P-256, or RSA of "
        "2048 bits, and SHA-256");
  }
  for (size_t i = 1; i < chain.size(); ++i) {
    SSL_CTX_add1_chain_cert(context.get(), chain[i].get());
  }
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // With no session to resume, every connection's certificates are checked.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

absl::Status RequireClientCertificate(const std::string& client_ca,
                                      SSL_CTX* context) {
  POSENC_ASSIGN_OR_RETURN(const std::vector<Owned<X509>> authorities,
                          ReadCertificates("--tls-client-ca", client_ca));
  for (const Owned<X509>& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
    SSL_CTX_add_client_CA(context, authority.get());
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                     nullptr);
  return absl::OkStatus();
}

}  // namespace

absl::Status Certificates::Offer(TlsParts contents) {
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  POSENC_ASSIGN_OR_RETURN(Owned<SSL_CTX> context, NewContext(contents));
  if (is_mutual_) {
    POSENC_RETURN_IF_ERROR(
        RequireClientCertificate(contents.client_ca, context.get()));
  }
  const std::lock_guard lock(mutex_);
  offered_ = std::move(contents);
  context_ = std::move(context);
  return absl::OkStatus();
}

std::shared_ptr<SSL_CTX> Certificates::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

std::optional<TlsParts> Certificates::TakeNew() {
  const std::lock_guard lock(mutex_);
  return std::exchange(offered_, std::nullopt);
}

}  // namespace posenc
