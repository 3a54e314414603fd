#ifndef POSENC_CORE_FORMATS_SHA256_H_
#define POSENC_CORE_FORMATS_SHA256_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "core/tensor/bytes.h"

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming)

namespace posenc {

// The SHA-256 of bytes that come piece by piece, as 64 hexadecimal digits.
class Sha256 {
 public:
  static std::string Of(absl::string_view text);

  Sha256();

  void Add(ByteSpan bytes);

  // Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_SHA256_H_
