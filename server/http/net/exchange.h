// One HTTP request and its response. Only exchange.cc knows cpp-httplib, which
// parses and writes them.

#ifndef POSENC_SERVER_HTTP_NET_EXCHANGE_H_
#define POSENC_SERVER_HTTP_NET_EXCHANGE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/http/net/connection.h"

namespace posenc::http {

using TakeBytes = absl::FunctionRef<absl::Status(absl::string_view)>;

// A request whose body has not been read. An error from a callback stops the
// reading, and is returned. The body can be read once.
class Request {
 public:
  using StartPart = absl::FunctionRef<absl::Status(
      const std::string& name, const std::string& file_name)>;

  virtual ~Request() = default;

  virtual Connection& connection() const = 0;
  virtual const std::string& method() const = 0;
  virtual const std::string& path() const = 0;
  virtual const std::multimap<std::string, std::string>& query() const = 0;
  virtual std::optional<absl::string_view> Header(const char* name) const = 0;

  // The size of the body, unless that is chunked.
  virtual std::optional<int64_t> body_bytes() const = 0;

  // Whether the body is multipart/form-data.
  virtual bool is_form() const = 0;

  // The first is for any body but a form, and the second for a form.
  virtual absl::Status ReadBody(TakeBytes take) = 0;
  virtual absl::Status ReadForm(StartPart start_part, TakeBytes take) = 0;
};

struct Response {
  int status = 200;
  std::string content_type;
  std::map<std::string, std::string> headers;
  std::string body;

  // If set, it writes the `streamed_bytes` that follow `body`. If it fails, the
  // connection is closed short of the Content-Length.
  std::function<absl::Status(TakeBytes write)> stream;
  int64_t streamed_bytes = 0;

  // If set, it is told whether the whole response was sent.
  std::function<void(const absl::Status&)> on_end;
};

class Handler {
 public:
  virtual ~Handler() = default;

  virtual Response Answer(Request& request) = 0;

  // The response to what is not a request that we can take.
  virtual Response Refuse(int http_status, const absl::Status& why) = 0;
};

// Reads requests from one connection, and has a Handler answer them.
class Exchanger {
 public:
  // Both must outlive it.
  static std::unique_ptr<Exchanger> Create(Connection& connection,
                                           Handler& handler);
  virtual ~Exchanger() = default;

  // Handles one request, and calls `on_head` when its headers have arrived.
  // Both return whether the connection can take another.
  virtual bool Next(absl::FunctionRef<bool()> on_head) = 0;
};

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_NET_EXCHANGE_H_
