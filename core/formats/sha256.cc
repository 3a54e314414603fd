#include "core/formats/sha256.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <cstdlib>

#include "absl/strings/escaping.h"

namespace posenc {

std::string Sha256::Of(absl::string_view text) {
  Sha256 digest;
  digest.Add(AsBytes(text));
  return digest.Finish();
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // With EVP_sha256(), OpenSSL would look the algorithm up every time.
  static const EVP_MD* const algorithm =
      EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (context_ == nullptr ||
      EVP_DigestInit_ex(context_.get(), algorithm, nullptr) != 1) {
    std::abort();  // Out of memory.
  }
}

void Sha256::Add(ByteSpan bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::Finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest;
  EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
  return absl::BytesToHexString(AsText(AsBytes(digest)));
}

}  // namespace posenc
