#include "server/security/access.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/formats/sha256.h"
#include "openssl/crypto.h"

namespace posenc {
namespace {

constexpr size_t kShortestToken = 16;

// The words of a line, up to one that begins a comment.
std::vector<absl::string_view> WordsOf(absl::string_view line) {
  std::vector<absl::string_view> words;
  for (const absl::string_view word :
       absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    if (word.front() == '#') break;
    words.push_back(word);
  }
  return words;
}

Permission PermissionNamed(absl::string_view name) {
  if (absl::EqualsIgnoreCase(name, "read")) return Permission::kRead;
  return absl::EqualsIgnoreCase(name, "write") ? Permission::kWrite
                                               : Permission::kNone;
}

}  // namespace

absl::Status AccessPolicy::SetTokens(absl::string_view text) {
  auto tokens = std::make_shared<std::vector<Token>>();
  const std::string lines =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    const std::vector<absl::string_view> words = WordsOf(line);
    if (words.empty()) continue;
    if (words.size() != 2 || PermissionNamed(words[0]) == Permission::kNone ||
        !absl::c_all_of(words[1], absl::ascii_isgraph)) {
      return InvalidArgument(
          "line ", number,
          " is not `read TOKEN` or `write TOKEN`, with a token of visible "
          "ASCII characters");
    }
    // A short one could be guessed, and may be what is left of a cut-off file.
    if (words[1].size() < kShortestToken) {
      return InvalidArgument(
          "the token on line ", number, " has under ", kShortestToken,
          " characters; make one with `openssl rand -hex 24`");
    }
    tokens->push_back({Sha256::Of(words[1]), PermissionNamed(words[0])});
  }
  if (tokens->empty()) {
    return InvalidArgument(
        "it has no token; add a line `read TOKEN` or `write TOKEN`");
  }
  const std::lock_guard lock(mutex_);
  tokens_ = std::move(tokens);
  return absl::OkStatus();
}

absl::Status AccessPolicy::Check(std::optional<absl::string_view> authorization,
                                 Permission needed) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const std::vector<Token>> tokens = tokens_;
  lock.unlock();
  if (tokens == nullptr) {
    if (needed <= anonymous_) return absl::OkStatus();
    return absl::PermissionDeniedError(
        "this server listens beyond loopback, so changing its store needs a "
        "write token; start it with --token-file, or else with "
        "--allow-anonymous-writes");
  }

  constexpr absl::string_view kScheme = "Bearer ";
  if (!authorization || !absl::StartsWithIgnoreCase(*authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token; set POSENC_TOKEN, or send the metadata "
        "`authorization: Bearer TOKEN`");
  }
  const std::string digest = Sha256::Of(
      absl::StripAsciiWhitespace(authorization->substr(kScheme.size())));
  Permission permission = Permission::kNone;
  for (const Token& token : *tokens) {
    const bool matches =
        CRYPTO_memcmp(digest.data(), token.digest.data(), digest.size()) == 0;
    permission =
        std::max(permission, matches ? token.permission : Permission::kNone);
  }
  if (permission == Permission::kNone) {
    return absl::UnauthenticatedError(
        "the token is not one of this server's; check POSENC_TOKEN");
  }
  if (permission >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "the token may only read, and this call changes the store; use a write "
      "token");
}

}  // namespace posenc
