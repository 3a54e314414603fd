#include "server/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"

namespace posenc {
namespace {

using Resolved = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Resolved Resolve(const ListenAddress& address) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(),
                  &hints, &first);
  return {error == 0 ? first : nullptr, freeaddrinfo};
}

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(
        &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  const in_addr ip = reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
  return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

File NewSocket(const addrinfo& address) {
  return {
      socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
      ""};
}

// Returns the error, or zero.
int Bind(const File& socket, const addrinfo& address) {
  if (socket.descriptor() < 0) return errno;
  const int yes = 1;
  setsockopt(socket.descriptor(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  return bind(socket.descriptor(), address.ai_addr, address.ai_addrlen) == 0
             ? 0
             : errno;
}

// Returns null if we can listen there.
const char* WhyCannotListenOnPort(const ListenAddress& address) {
  const Resolved resolved = Resolve(address);
  bool is_local_address = false;
  for (const addrinfo* one = resolved.get(); one != nullptr;
       one = one->ai_next) {
    const int error = Bind(NewSocket(*one), *one);
    if (error == EADDRINUSE) {
      return "it is in use; choose a free port, or stop what is using this one";
    }
    if (error == EACCES) return "that needs root; choose a port above 1023";
    // Without IPv6, gRPC takes [::] as 0.0.0.0.
    is_local_address |= error == 0 || address.host == "::";
  }
  return is_local_address
             ? nullptr
             : "it is not an address of this machine; use 127.0.0.1, or "
               "0.0.0.0 for all of them";
}

const char* WhyCannotListenOnPath(absl::string_view text) {
  const bool is_abstract = absl::ConsumePrefix(&text, "unix-abstract:");
  if (!is_abstract && !absl::ConsumePrefix(&text, "unix://")) {
    absl::ConsumePrefix(&text, "unix:");
  }
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (text.empty() || text.size() >= sizeof(address.sun_path)) {
    return "a socket's path has 1 to 107 bytes; choose another";
  }
  const size_t start = is_abstract ? 1 : 0;
  text.copy(address.sun_path + start, text.size());
  const File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), "");
  if (connect(socket.descriptor(), reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + start + text.size()) == 0) {
    return "it is in use; choose another, or stop what is using this one";
  }
  if (is_abstract) return nullptr;

  std::error_code ignored;
  const auto path = std::filesystem::absolute(address.sun_path, ignored);
  if (exists(path, ignored) && !is_socket(path, ignored)) {
    return "there is a file of that name; choose another";
  }
  return access(path.parent_path().c_str(), W_OK) == 0
             ? nullptr
             : "its directory is missing or not writable; choose another";
}

}  // namespace

absl::StatusOr<ListenAddress> ListenAddress::Parse(const std::string& text) {
  if (text.starts_with("unix:") || text.starts_with("unix-abstract:")) {
    return ListenAddress{text};
  }
  const size_t colon = text.rfind(':');
  absl::string_view host = absl::string_view(text).substr(0, colon);
  const bool in_brackets =
      absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  // gRPC would take a missing port as 443, and wrap one that is too large.
  uint32_t port = 0;
  if (colon == std::string::npos || host.empty() ||
      absl::StrContains(host, ':') != in_brackets ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > 65535) {
    return InvalidArgument(
        "cannot listen on ", Quote(text),
        "; write HOST:PORT, such as 127.0.0.1:50051, or unix:PATH");
  }
  return ListenAddress{text, absl::StrCat(host), static_cast<int>(port)};
}

absl::Status ListenAddress::CheckIsFree() const {
  const char* reason =
      is_unix() ? WhyCannotListenOnPath(text) : WhyCannotListenOnPort(*this);
  if (reason == nullptr) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", Quote(text), ": ", reason));
}

absl::StatusOr<ListeningSockets> ListenAddress::Listen() const {
  POSENC_RETURN_IF_ERROR(CheckIsFree());
  ListeningSockets listening = {.port = port};
  const Resolved resolved = Resolve(*this);
  for (const addrinfo* one = resolved.get(); one != nullptr;
       one = one->ai_next) {
    // An IPv6 address has its port in the same place.
    in_port_t& own_port =
        reinterpret_cast<sockaddr_in*>(one->ai_addr)->sin_port;
    own_port = htons(listening.port);
    File socket = NewSocket(*one);
    socklen_t size = one->ai_addrlen;
    if (Bind(socket, *one) == 0 &&
        listen(socket.descriptor(), SOMAXCONN) == 0 &&
        getsockname(socket.descriptor(), one->ai_addr, &size) == 0) {
      listening.port = ntohs(own_port);
      listening.sockets.push_back(std::move(socket));
    }
  }
  if (!listening.sockets.empty()) return listening;
  if (host == "::") return ListenAddress{text, "0.0.0.0", port}.Listen();
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", Quote(text), "; choose a free port"));
}

bool ListenAddress::IsLocal() const {
  if (is_unix()) return true;
  const Resolved resolved = Resolve(*this);
  for (const addrinfo* one = resolved.get(); one != nullptr;
       one = one->ai_next) {
    if (!IsLoopback(one->ai_addr)) return false;
  }
  return resolved != nullptr;
}

std::string ListenAddress::WithPort(int new_port) const {
  if (is_unix()) return text;
  return absl::StrCat(text.substr(0, text.rfind(':') + 1), new_port);
}

}  // namespace posenc
