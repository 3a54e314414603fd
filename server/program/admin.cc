#include "server/program/admin.h"

#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "httplib.h"
#include "server/address.h"

namespace posenc {
namespace {

// A client that connects and says nothing holds a thread until the timeout.
constexpr int kAdminThreads = 8;
constexpr int kAdminTimeoutSeconds = 2;

absl::StatusOr<ListenAddress> ParseAdminAddress(const std::string& text) {
  absl::StatusOr<ListenAddress> address = ListenAddress::Parse(text);
  if (address.ok() && !address->is_unix()) return address;
  return InvalidArgument(Quote(text),
                         " is not HOST:PORT, such as 127.0.0.1:9464");
}

void AddPages(httplib::Server& http, AdminServer::Sources sources) {
  using httplib::Request;
  using httplib::Response;
  http.Get("/healthz", [](const Request&, Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  http.Get("/readyz", [is_ready = std::move(sources.is_ready)](
                          const Request&, Response& response) {
    const bool ready = is_ready();
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ready\n" : "not ready\n", "text/plain");
  });
  http.Get("/metrics", [metrics = std::move(sources.metrics)](
                           const Request&, Response& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
}

}  // namespace

AdminServer::AdminServer() : http_(std::make_unique<httplib::Server>()) {
  http_->new_task_queue = [] { return new httplib::ThreadPool(kAdminThreads); };
  http_->set_keep_alive_max_count(1);
  http_->set_keep_alive_timeout(kAdminTimeoutSeconds);
  http_->set_read_timeout(kAdminTimeoutSeconds);
  http_->set_write_timeout(kAdminTimeoutSeconds);
  // No page takes a body, so none is read.
  http_->set_pre_routing_handler(
      [](const httplib::Request& request, httplib::Response& response) {
        if (request.method == "GET" || request.method == "HEAD") {
          return httplib::Server::HandlerResponse::Unhandled;
        }
        response.status = 405;
        return httplib::Server::HandlerResponse::Handled;
      });
  http_->set_payload_max_length(0);
  // The default is SO_REUSEPORT, with which two servers would share a port.
  http_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
}

absl::StatusOr<std::unique_ptr<AdminServer>> AdminServer::Start(
    const std::string& address, Sources sources) {
  POSENC_ASSIGN_OR_RETURN(const ListenAddress where,
                          ParseAdminAddress(address));
  POSENC_RETURN_IF_ERROR(where.CheckIsFree());
  std::unique_ptr<AdminServer> admin(new AdminServer);
  httplib::Server& http = *admin->http_;
  AddPages(http, std::move(sources));

  const int port =
      where.port != 0 ? where.port : http.bind_to_any_port(where.host);
  if (port < 0 || (where.port != 0 && !http.bind_to_port(where.host, port))) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", Quote(address), "; choose a free port"));
  }
  admin->address_ = where.WithPort(port);
  admin->thread_ = std::thread([&http] { http.listen_after_bind(); });
  // Until then, stop() would do nothing.
  while (!http.is_running()) std::this_thread::yield();
  return admin;
}

AdminServer::~AdminServer() {
  http_->stop();
  if (thread_.joinable()) thread_.join();
}

absl::Status CheckHealth(const std::string& address) {
  POSENC_ASSIGN_OR_RETURN(ListenAddress where, ParseAdminAddress(address));
  if (where.host == "0.0.0.0") where.host = "127.0.0.1";
  if (where.host == "::") where.host = "localhost";
  httplib::Client client(where.host, where.port);
  client.set_connection_timeout(kAdminTimeoutSeconds);
  client.set_read_timeout(kAdminTimeoutSeconds);
  const httplib::Result result = client.Get("/healthz");
  if (result && result->status == 200) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("no healthy server answers at ", Quote(address)));
}

}  // namespace posenc
