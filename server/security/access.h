// Who may make which call.

#ifndef POSENC_SERVER_SECURITY_ACCESS_H_
#define POSENC_SERVER_SECURITY_ACCESS_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace posenc {

// Each includes those before it.
enum class Permission { kNone, kRead, kWrite };

// Thread-safe. No error holds any part of a token.
class AccessPolicy {
 public:
  // Until there are tokens, everybody has `anonymous`.
  explicit AccessPolicy(Permission anonymous) : anonymous_(anonymous) {}

  // From now on every call needs one of the tokens in `text`, whose lines are
  // "read TOKEN" or "write TOKEN". If it fails, nothing changes.
  absl::Status SetTokens(absl::string_view text);

  // `authorization` is the call's metadata of that name. The time taken does
  // not depend on how nearly it matches.
  absl::Status Check(std::optional<absl::string_view> authorization,
                     Permission needed) const;

 private:
  struct Token {
    std::string digest;  // Of one length, whatever the token's.
    Permission permission;
  };

  const Permission anonymous_;
  mutable std::mutex mutex_;
  std::shared_ptr<const std::vector<Token>> tokens_;  // Guarded by mutex_.
};

}  // namespace posenc

#endif  // POSENC_SERVER_SECURITY_ACCESS_H_
