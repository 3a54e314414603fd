#ifndef POSENC_SERVER_HTTP_HTTP_SERVER_H_
#define POSENC_SERVER_HTTP_HTTP_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/call_dispatcher.h"
#include "server/metrics.h"
#include "server/security/certificates.h"

namespace posenc {

// Serves the explorer, and the calls that only read, over HTTP/1.1.
// docs/guide/http.md lists the routes.
class HttpServer {
 public:
  // `listen` is HOST:PORT, and `certificates` is null for no TLS. The other
  // arguments must outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const std::string& listen, const Certificates* certificates,
      absl::Duration max_connection_age, CallDispatcher& dispatcher,
      Metrics& metrics);

  // Cancels the calls in flight, and waits for their work to stop.
  virtual ~HttpServer() = default;

  // Such as "http://127.0.0.1:8080", with the actual port.
  virtual const std::string& url() const = 0;

  // Takes no new calls, and waits for those in flight. Any that outlast `grace`
  // are cancelled.
  virtual void Shutdown(absl::Duration grace) = 0;
};

}  // namespace posenc

#endif  // POSENC_SERVER_HTTP_HTTP_SERVER_H_
