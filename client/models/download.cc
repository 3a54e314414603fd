#include "client/models/download.h"

#include <httplib.h>

#include <chrono>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/formats/io/certificates.h"

namespace posenc {
namespace {

constexpr int kMaxRedirects = 5;
constexpr std::chrono::seconds kWait(10);

struct Url {
  std::string origin() const {
    return absl::StrCat(scheme, "://", host, ":", port);
  }

  std::string scheme;
  std::string host;
  int port = 0;
  std::string path;
};

absl::StatusOr<Url> ParseUrl(absl::string_view text) {
  Url url = {absl::StartsWith(text, "https://") ? "https" : "http"};
  const bool has_scheme = absl::ConsumePrefix(&text, url.scheme + "://");
  const size_t slash = std::min(text.find('/'), text.size());
  const std::pair<std::string, std::string> address =
      absl::StrSplit(text.substr(0, slash), absl::MaxSplits(':', 1));
  url.host = address.first;
  url.port = url.scheme == "https" ? 443 : 80;
  url.path = std::string{text.substr(slash)};
  if (has_scheme && !url.host.empty() && !absl::StrContains(url.host, '@') &&
      (address.second.empty() || absl::SimpleAtoi(address.second, &url.port))) {
    return url;
  }
  // It is not quoted, since it may hold a password.
  return InvalidArgument(
      "an address does not have the form https://HOST[:PORT]; check "
      "HF_ENDPOINT "
      "and the proxy's variables");
}

std::string VariableInEitherCase(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) {
    value = std::getenv(absl::AsciiStrToUpper(name).c_str());
  }
  return value == nullptr ? "" : value;
}

// cpp-httplib does not read the usual variables for a proxy.
absl::Status UseProxy(const Url& url, httplib::Client& client) {
  const std::string proxy = VariableInEitherCase(url.scheme + "_proxy");
  if (proxy.empty()) return absl::OkStatus();
  const std::string exempt = VariableInEitherCase("no_proxy");
  for (const absl::string_view host :
       absl::StrSplit(exempt, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (host == "*" ||
        absl::EndsWith("." + url.host,
                       absl::StrCat(".", absl::StripPrefix(host, ".")))) {
      return absl::OkStatus();
    }
  }
  POSENC_ASSIGN_OR_RETURN(const Url address, ParseUrl(proxy));
  client.set_proxy(address.host, address.port);
  return absl::OkStatus();
}

absl::StatusOr<httplib::Response> GetOnce(const Url& url,
                                          const std::string& token,
                                          int64_t max_bytes,
                                          const SavePiece& save) {
  httplib::Client client(url.origin());
  client.set_connection_timeout(kWait);
  client.set_read_timeout(kWait);
  client.set_ca_cert_path(SystemCertificates());
  POSENC_RETURN_IF_ERROR(UseProxy(url, client));
  httplib::Headers headers = {
      {"User-Agent", absl::StrCat("posenc/", Version())}};
  if (!token.empty()) headers.emplace("Authorization", "Bearer " + token);

  std::string body;
  const auto deadline = std::chrono::steady_clock::now() + 3 * kWait;
  bool saves = false;
  absl::Status saved;
  const auto start = [&](const httplib::Response& response) {
    saves = save && response.status == 200;
    return true;
  };
  const httplib::Result result =
      client.Get(url.path, headers, start, [&](const char* data, size_t size) {
        if (saves) {
          saved = save({data, size});
          return saved.ok();
        }
        body.append(data, size);
        return std::ssize(body) <= max_bytes &&
               std::chrono::steady_clock::now() < deadline;
      });
  POSENC_RETURN_IF_ERROR(saved);
  if (std::ssize(body) > max_bytes) {
    return InvalidArgument("its config is over the limit of ",
                           FormatBytes(max_bytes));
  }
  if (!result) {
    return absl::UnavailableError(
        absl::StrCat("no answer from ", Quote(url.origin()), " (",
                     httplib::to_string(result.error()),
                     "); check the network, or give the path of a local copy"));
  }
  httplib::Response response = *result;
  response.body = std::move(body);
  return response;
}

}  // namespace

// The library could follow redirects, but would send the token along.
absl::StatusOr<Downloaded> Download(const std::string& url,
                                    const std::string& token, int64_t max_bytes,
                                    const SavePiece& save) {
  POSENC_ASSIGN_OR_RETURN(Url next, ParseUrl(url));
  const std::string hub = next.origin();
  std::string commit;
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    POSENC_ASSIGN_OR_RETURN(
        httplib::Response response,
        GetOnce(next, next.origin() == hub ? token : "", max_bytes, save));
    if (commit.empty()) commit = response.get_header_value("X-Repo-Commit");
    const std::string location = response.get_header_value("Location");
    if (response.status / 100 != 3 || location.empty()) {
      return Downloaded{response.status, std::move(response.body), commit,
                        response.get_header_value("X-Error-Code")};
    }
    POSENC_ASSIGN_OR_RETURN(
        next,
        ParseUrl(location[0] == '/' ? next.origin() + location : location));
  }
  return absl::UnavailableError("the hub redirects in a loop");
}

}  // namespace posenc
