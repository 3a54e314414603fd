#include "client/cpp/proxy.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace posenc::client_internal {
namespace {

struct Variable {
  const char* name;
  absl::string_view value;
};

// With none set, gives the last name and an empty value.
Variable FirstSet(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return {name, value};
  }
  return {*std::rbegin(names), ""};
}

// Those of a target such as dns://RESOLVER/HOST:PORT or ipv6:[A]:1,[B]:2. There
// is at least one.
std::vector<std::string> HostsOf(absl::string_view target) {
  if (absl::ConsumePrefix(&target, "dns:") ||
      absl::ConsumePrefix(&target, "ipv4:") ||
      absl::ConsumePrefix(&target, "ipv6:")) {
    target.remove_prefix(target.rfind('/') + 1);  // npos + 1 is 0.
  }
  std::vector<std::string> hosts;
  for (absl::string_view host : absl::StrSplit(target, ',')) {
    if (absl::ConsumePrefix(&host, "[")) {
      host = host.substr(0, host.find(']'));
    } else if (absl::c_count(host, ':') == 1) {
      host = host.substr(0, host.find(':'));
    }
    hosts.push_back(absl::AsciiStrToLower(host));
  }
  return hosts;
}

// A connection to 0.0.0.0 or :: goes to this machine as well.
bool IsLoopback(const std::string& host) {
  const std::string ip(absl::StripPrefix(host, "::ffff:"));
  if (in_addr v4{}; inet_pton(AF_INET, ip.c_str(), &v4) == 1) {
    return ip.starts_with("127.") || v4.s_addr == INADDR_ANY;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
  }
  return absl::StrCat(".", absl::StripSuffix(host, "."))
      .ends_with(".localhost");
}

// HOST:PORT without the password, or nothing if gRPC ignores the URL.
absl::string_view ProxyIn(absl::string_view url) {
  if (!absl::ConsumePrefix(&url, "http://") || absl::c_count(url, '@') > 1) {
    return "";
  }
  url.remove_prefix(url.find('@') + 1);  // npos + 1 is 0.
  return url.substr(0, url.find('/'));
}

}  // namespace

bool IsLocal(const std::string& address) {
  return address.starts_with("unix:") ||
         address.starts_with("unix-abstract:") ||
         address.starts_with("vsock:") ||
         absl::c_any_of(HostsOf(address), IsLoopback);
}

std::string ProxyAdvice(const std::string& address) {
  const Variable url = FirstSet({"grpc_proxy", "https_proxy", "http_proxy"});
  const absl::string_view proxy = ProxyIn(url.value);
  if (proxy.empty() || IsLocal(address)) return "";
  const std::string host = HostsOf(address).front();
  const Variable exempt = FirstSet({"no_grpc_proxy", "no_proxy"});
  for (const absl::string_view suffix :
       absl::StrSplit(exempt.value, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (absl::EndsWithIgnoreCase(host, suffix)) return "";
  }
  return absl::StrCat("; ", url.name, " sends calls through the proxy ",
                      Quote(proxy), ", so check that too, or add ", Quote(host),
                      " to ", exempt.name);
}

}  // namespace posenc::client_internal
