// The HTTP proxy that gRPC takes from the environment. Private to the library.

#ifndef POSENC_CLIENT_CPP_PROXY_H_
#define POSENC_CLIENT_CPP_PROXY_H_

#include <string>

namespace posenc::client_internal {

// Whether `address` means this machine, which a proxy would take to mean its
// own.
bool IsLocal(const std::string& address);

// The end of an error about `address`: empty unless its calls go to a proxy.
std::string ProxyAdvice(const std::string& address);

}  // namespace posenc::client_internal

#endif  // POSENC_CLIENT_CPP_PROXY_H_
