#include "server/http/http_server.h"

#include <arpa/inet.h>

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/metadata.h"
#include "core/base/text.h"
#include "server/address.h"
#include "server/http/errors.h"
#include "server/http/net/listener.h"
#include "server/http/routes.h"
#include "server/http/web_files.h"

namespace posenc {
namespace http {
namespace {

struct Route {
  absl::string_view path;
  absl::string_view method;  // The engine's.
  absl::StatusOr<Response> (*answer)(Request&, Call&);
};

constexpr auto kFileRoutes = std::to_array<Route>({
    {"/v1/table", "/posenc.v1.EncodingService/GetTable", AnswerTable},
    {"/v1/encode", "/posenc.v1.EncodingService/Encode", AnswerEncode},
    {"/v1/diagnose", "/posenc.v1.InspectService/Diagnose", AnswerDiagnose},
    {"/v1/plot", "/posenc.v1.InspectService/Plot", AnswerPlot},
});

Response WithSafetyHeaders(Response response) {
  response.headers.insert(
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src "
        "'self' blob: data:; connect-src 'self'; worker-src 'self'; base-uri "
        "'none'; form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-cache"}});
  return response;
}

Response WrongMethod(const Request& request, const char* allowed) {
  Response response = ErrorResponse(
      absl::UnimplementedError(absl::StrCat(request.path(), " takes ", allowed,
                                            ", not ", request.method())),
      405);
  response.headers["Allow"] = allowed;
  return response;
}

const char* ContentTypeOf(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  return path.ends_with(".css") ? "text/css; charset=utf-8" : "image/svg+xml";
}

Response AnswerWithWebFile(const Request& request) {
  const std::string path =
      request.path() == "/" ? "/index.html" : request.path();
  for (const WebFile& file : WebFiles()) {
    if (file.path != path) continue;
    if (request.method() != "GET" && request.method() != "HEAD") {
      return WrongMethod(request, "GET, HEAD");
    }
    return {.content_type = ContentTypeOf(path),
            .body = std::string(file.content)};
  }
  // Connect's clients take 404 to mean that the method is not implemented.
  return ErrorResponse(
      absl::UnimplementedError(absl::StrCat(
          "there is nothing at ", Quote(request.path()),
          "; POST to /v1/table, /v1/encode, /v1/diagnose, /v1/plot or "
          "/posenc.v1.SERVICE/METHOD")),
      404);
}

// Whether no DNS server has a say in where `name` leads.
bool IsLoopbackName(const std::string& name) {
  in_addr ip = {};
  return name == "localhost" || name.ends_with(".localhost") || name == "::1" ||
         name == "0.0.0.0" ||
         (inet_pton(AF_INET, name.c_str(), &ip) == 1 &&
          ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

class Router : public HttpServer, private Handler {
 public:
  Router(const ListenAddress& address, ListeningSockets sockets,
         const Certificates* certificates, absl::Duration max_connection_age,
         CallDispatcher& dispatcher, Metrics& metrics)
      : host_(absl::AsciiStrToLower(address.host)),
        is_local_(address.IsLocal()),
        scheme_(certificates != nullptr ? "https://" : "http://"),
        url_(scheme_ + address.WithPort(sockets.port)),
        dispatcher_(dispatcher),
        metrics_(metrics),
        listener_(std::move(sockets.sockets), certificates, max_connection_age,
                  *this,
                  [&metrics] { metrics.CountRefusal(Refusal::kQueueFull); }) {}

  const std::string& url() const override { return url_; }
  void Shutdown(absl::Duration grace) override { listener_.Shutdown(grace); }

 private:
  Response Answer(Request& request) override {
    return WithSafetyHeaders(Dispatch(request));
  }

  Response Refuse(int http_status, const absl::Status& why) override {
    return WithSafetyHeaders(ErrorResponse(why, http_status));
  }

  // A page of any site can make a browser send requests to loopback. They have
  // that site as their Origin, or as their Host if its DNS name leads here. Any
  // port will do, because a tunnel may change it.
  absl::Status CheckSite(const Request& request) const {
    if (!is_local_) return absl::OkStatus();
    const std::string host =
        absl::AsciiStrToLower(request.Header("Host").value_or(""));
    auto named = ListenAddress::Parse(host);
    if (!named.ok()) named = ListenAddress::Parse(host + ":80");
    if (!named.ok() || (named->host != host_ && !IsLoopbackName(named->host))) {
      return absl::PermissionDeniedError(absl::StrCat(
          "Host is ", Quote(host),
          ", but this server is only for its own machine; use ", url_));
    }
    const auto origin = request.Header("Origin");
    if (!origin || absl::EqualsIgnoreCase(*origin, scheme_ + host)) {
      return absl::OkStatus();
    }
    return absl::PermissionDeniedError(
        absl::StrCat("Origin is ", Quote(*origin),
                     ", but this server answers only its own pages"));
  }

  Response Dispatch(Request& request) {
    if (const absl::Status site = CheckSite(request); !site.ok()) {
      metrics_.CountRefusal(Refusal::kPermissionDenied);
      return ErrorResponse(site);
    }
    const auto* const found = absl::c_find_if(
        kFileRoutes,
        [&](const Route& route) { return route.path == request.path(); });
    const bool is_connect = found == kFileRoutes.end();
    const Route route =
        is_connect ? Route{.method = request.path(), .answer = AnswerConnect}
                   : *found;
    const Method* const method = Engine::FindMethod(route.method);
    if (method == nullptr) return AnswerWithWebFile(request);
    if (request.method() != "POST") return WrongMethod(request, "POST");
    if (is_connect) {
      if (auto refusal = RefuseIfNotConnect(request, *method)) return *refusal;
    }
    Response response = RunCall(request, route, *method);
    // Connect has 429 for a request that is too large, but `curl --retry` and
    // its like would send that again.
    if (response.status == 429 && !is_connect) response.status = 413;
    return response;
  }

  Response RunCall(Request& request, const Route& route, const Method& method) {
    const auto call = std::make_shared<Call>(
        dispatcher_.Open(method, request.connection().peer(),
                         request.Header(kAuthorizationKey),
                         request.Header(kRequestIdKey)),
        dispatcher_.timeouts(), request.connection());
    const absl::Status admitted = call->Admit(request);
    absl::StatusOr<Response> answer =
        admitted.ok() ? route.answer(request, *call) : admitted;
    const absl::Status error = answer.status();
    Response response = error.ok() ? *std::move(answer) : ErrorResponse(error);
    response.headers[kRequestIdKey] = call->record().request_id();
    if (const auto delay = call->retry_delay()) {
      response.headers["Retry-After"] =
          absl::StrCat(std::chrono::ceil<std::chrono::seconds>(*delay).count());
    }
    if (error.ok()) call->record().CountSent(response.body.size());
    response.on_end = [call, error](const absl::Status& sent) {
      call->record().End(error.ok() ? sent : error);
    };
    return response;
  }

  const std::string host_;
  const bool is_local_;
  const std::string scheme_;
  const std::string url_;
  CallDispatcher& dispatcher_;
  Metrics& metrics_;
  Listener listener_;  // Its threads use all the rest.
};

}  // namespace
}  // namespace http

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const std::string& listen, const Certificates* certificates,
    absl::Duration max_connection_age, CallDispatcher& dispatcher,
    Metrics& metrics) {
  const absl::StatusOr<ListenAddress> address = ListenAddress::Parse(listen);
  if (!address.ok() || address->is_unix()) {
    return InvalidArgument(Quote(listen),
                           " is not HOST:PORT, such as 127.0.0.1:8080");
  }
  POSENC_ASSIGN_OR_RETURN(ListeningSockets sockets, address->Listen());
  return std::make_unique<http::Router>(*address, std::move(sockets),
                                        certificates, max_connection_age,
                                        dispatcher, metrics);
}

}  // namespace posenc
