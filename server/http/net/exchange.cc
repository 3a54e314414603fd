#include "server/http/net/exchange.h"

#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "httplib.h"

namespace posenc::http {
namespace {

// The most that may come before any data, or between two pieces of it: headers,
// and the framing of chunks and of a form. cpp-httplib keeps all that in
// memory.
constexpr int64_t kMaxFramingBytes = 64 * kKiB;
constexpr int kMaxHeaderLines = 100;

// A Connection as cpp-httplib sees it. Debian's version is the one that has no
// CPPHTTPLIB_VERSION_NUM.
class ConnectionStream : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  ssize_t read(char* out, size_t size) override {
    if (allowed_bytes_ <= 0 || allowed_lines_ == 0 || !read_status_.ok()) {
      return -1;
    }
    const absl::StatusOr<absl::string_view> bytes = connection_.Read(size);
    read_status_ = bytes.status();
    if (!bytes.ok()) return -1;
    allowed_bytes_ -= bytes->size();
    // It reads headers a byte at a time.
    if (allowed_lines_ && *bytes == "\n") --*allowed_lines_;
    return bytes->copy(out, size);
  }

  ssize_t write(const char* bytes, size_t size) override {
    if (write_status_.ok()) write_status_ = connection_.Write({bytes, size});
    return write_status_.ok() ? static_cast<ssize_t>(size) : -1;
  }

  bool is_readable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/,
                              int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/,
                             int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

#ifdef CPPHTTPLIB_VERSION_NUM
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  time_t duration() const override { return 0; }
#else
  bool is_writable() const override { return true; }
#endif

  // Reads fail after this many more bytes or lines.
  void Allow(int64_t bytes, std::optional<int> lines = std::nullopt) {
    allowed_bytes_ = bytes;
    allowed_lines_ = lines;
  }

  Connection& connection() const { return connection_; }
  const absl::Status& read_status() const { return read_status_; }
  const absl::Status& write_status() const { return write_status_; }

 private:
  Connection& connection_;
  int64_t allowed_bytes_ = 0;
  std::optional<int> allowed_lines_;
  absl::Status read_status_;
  absl::Status write_status_;
};

// The size of the body, or nothing if it is chunked.
absl::StatusOr<std::optional<int64_t>> BodyBytesOf(
    const httplib::Request& request) {
  const size_t lengths = request.headers.count("Content-Length");
  const size_t encodings = request.headers.count("Transfer-Encoding");
  if (lengths + encodings == 0) return std::optional<int64_t>(0);
  const std::string length = request.get_header_value("Content-Length");
  int64_t bytes = 0;
  if (lengths + encodings == 1) {
    if (absl::EqualsIgnoreCase(request.get_header_value("Transfer-Encoding"),
                               "chunked")) {
      return std::optional<int64_t>();
    }
    if (absl::c_all_of(length, absl::ascii_isdigit) &&
        absl::SimpleAtoi(length, &bytes)) {
      return std::optional(bytes);
    }
  }
  return InvalidArgument(
      "the size of the body is unclear; send one Content-Length, or "
      "`Transfer-Encoding: chunked`");
}

// What Prepare() takes out of a request before cpp-httplib acts on it.
struct HiddenParts {
  std::string path;
  bool expects_continue = false;
};

class ParsedRequest : public Request {
 public:
  // `reader` is null if no body can be read.
  ParsedRequest(const httplib::Request& parsed,
                const httplib::ContentReader* reader,
                std::optional<int64_t> body_bytes, const HiddenParts& hidden,
                ConnectionStream& stream)
      : parsed_(parsed),
        reader_(reader),
        body_bytes_(body_bytes),
        hidden_(hidden),
        stream_(stream) {}

  Connection& connection() const override { return stream_.connection(); }
  const std::string& method() const override { return parsed_.method; }
  const std::string& path() const override { return hidden_.path; }
  const httplib::Params& query() const override { return parsed_.params; }
  std::optional<int64_t> body_bytes() const override { return body_bytes_; }
  bool is_form() const override { return parsed_.is_multipart_form_data(); }

  std::optional<absl::string_view> Header(const char* name) const override {
    const auto found = parsed_.headers.find(name);
    if (found == parsed_.headers.end()) return std::nullopt;
    return found->second;
  }

  absl::Status ReadBody(TakeBytes take) override {
    return Read("the body's chunks are malformed",
                [&] { return (*reader_)(Receiver(take)); });
  }

  absl::Status ReadForm(StartPart start_part, TakeBytes take) override {
    const auto on_part = [&](const auto& part) {
      status_.Update(start_part(part.name, part.filename));
      return status_.ok();
    };
    return Read("the body is not valid multipart/form-data, as `curl -F` sends",
                [&] { return (*reader_)(on_part, Receiver(take)); });
  }

  bool is_whole_body_read() const { return is_read_ || body_bytes_ == 0; }

 private:
  httplib::ContentReceiver Receiver(TakeBytes take) {
    return [this, take](const char* bytes, size_t size) {
      if (size > 0) stream_.Allow(kMaxFramingBytes);
      if (status_.ok()) status_ = take({bytes, size});
      return status_.ok();
    };
  }

  absl::Status Read(const char* if_malformed, absl::FunctionRef<bool()> read) {
    if (reader_ == nullptr || body_bytes_ == 0) return absl::OkStatus();
    if (hidden_.expects_continue) {
      POSENC_RETURN_IF_ERROR(
          connection().Write("HTTP/1.1 100 Continue\r\n\r\n"));
    }
    stream_.Allow(kMaxFramingBytes);
    const bool is_valid = read();
    status_.Update(stream_.read_status());
    if (!is_valid) status_.Update(InvalidArgument(if_malformed));
    is_read_ = status_.ok();
    return status_;
  }

  const httplib::Request& parsed_;
  const httplib::ContentReader* const reader_;
  const std::optional<int64_t> body_bytes_;
  const HiddenParts& hidden_;
  ConnectionStream& stream_;
  absl::Status status_;
  bool is_read_ = false;
};

// Uses cpp-httplib's server for one request at a time, and not its sockets and
// threads: those have no limit for each client, and never reload a certificate.
class HttplibExchanger : public Exchanger, private httplib::Server {
 public:
  HttplibExchanger(Connection& connection, http::Handler& handler)
      : stream_(connection), handler_(handler) {
    svr_sock_ = 0;  // With none, it would take itself to be shutting down.
    set_payload_max_length(std::numeric_limits<size_t>::max());
    set_pre_routing_handler([this](const auto& request, auto& response) {
      return AnswerIfNoBodyToRead(request, response);
    });
    Post("/",
         [this](const httplib::Request& request, httplib::Response& response,
                const httplib::ContentReader& reader) {
           Answer(request, &reader, response);
         });
    set_error_handler(HandlerWithResponse(
        [this](const httplib::Request&, httplib::Response& response) {
          return ExplainOwnError(response);
        }));
    set_post_routing_handler([this](const auto&, httplib::Response& response) {
      response.headers.erase("Keep-Alive");
      response.headers.erase("Accept-Ranges");
      response.headers.erase("Connection");
      if (!can_go_on_) response.set_header("Connection", "close");
    });
  }

  bool Next(absl::FunctionRef<bool()> on_head) override {
    const std::function<void(httplib::Request&)> prepare = [&](auto& request) {
      may_stay_open_ = on_head();
      Prepare(request);
    };
    can_go_on_ = false;
    stream_.Allow(kMaxFramingBytes, kMaxHeaderLines);
    bool wants_close = false;
#ifdef CPPHTTPLIB_VERSION_NUM
    process_request(stream_, "", 0, "", 0, false, wants_close, prepare);
#else
    process_request(stream_, false, wants_close, prepare);
#endif
    absl::Status status = std::exchange(streamed_, absl::OkStatus());
    status.Update(stream_.write_status());
    const std::optional<Response> sent = std::exchange(answer_, std::nullopt);
    if (sent.has_value() && sent->on_end != nullptr) sent->on_end(status);
    return can_go_on_ && status.ok() && !wants_close;
  }

 private:
  // Hides what cpp-httplib would act on by itself. We do the routing, send
  // whole responses, compress nothing, and ask for a body only once its call is
  // admitted.
  void Prepare(httplib::Request& request) {
    hidden_.path = std::exchange(request.path, "/");
    hidden_.expects_continue = absl::EqualsIgnoreCase(
        request.get_header_value("Expect"), "100-continue");
    for (const char* name : {"Expect", "Accept-Encoding", "Range", "Upgrade"}) {
      request.headers.erase(name);
    }
    request.ranges.clear();
  }

  HandlerResponse AnswerIfNoBodyToRead(const httplib::Request& request,
                                       httplib::Response& response) {
    const absl::StatusOr<std::optional<int64_t>> bytes = BodyBytesOf(request);
    const std::string encoding = request.get_header_value("Content-Encoding");
    if (!bytes.ok()) {
      Send(handler_.Refuse(400, bytes.status()), response);
    } else if (!encoding.empty() && encoding != "identity") {
      Send(handler_.Refuse(501, absl::UnimplementedError(absl::StrCat(
                                    "Content-Encoding is ", Quote(encoding),
                                    "; the server takes only identity"))),
           response);
    } else if (request.method != "POST" || *bytes == 0) {
      Answer(request, nullptr, response);
    } else {
      return HandlerResponse::Unhandled;
    }
    return HandlerResponse::Handled;
  }

  void Answer(const httplib::Request& parsed,
              const httplib::ContentReader* reader,
              httplib::Response& response) {
    ParsedRequest request(parsed, reader, *BodyBytesOf(parsed), hidden_,
                          stream_);
    Send(handler_.Answer(request), response);
    can_go_on_ = may_stay_open_ && request.is_whole_body_read() &&
                 parsed.version == "HTTP/1.1" &&
                 request.Header("Connection") != "close";
  }

  HandlerResponse ExplainOwnError(httplib::Response& response) {
    if (answer_.has_value()) return HandlerResponse::Unhandled;
    Send(handler_.Refuse(response.status,
                         InvalidArgument("this is not an HTTP/1.1 request with "
                                         "at most ",
                                         kMaxHeaderLines, " lines and ",
                                         FormatBytes(kMaxFramingBytes),
                                         " of headers; gRPC has another port")),
         response);
    return HandlerResponse::Handled;
  }

  void Send(Response answer, httplib::Response& response) {
    stream_.Allow(0);
    answer_ = std::move(answer);
    response.status = answer_->status;
    response.headers = {answer_->headers.begin(), answer_->headers.end()};
    if (answer_->stream == nullptr) {
      response.body = std::move(answer_->body);
      response.set_header("Content-Type", answer_->content_type);
      return;
    }
    response.set_content_provider(
        answer_->body.size() + answer_->streamed_bytes, answer_->content_type,
        [this](size_t offset, size_t /*length*/, httplib::DataSink& sink) {
          const auto write = [&](absl::string_view piece) {
            if (!piece.empty()) sink.write(piece.data(), piece.size());
            return stream_.write_status();
          };
          streamed_ = offset == 0
                          ? write(answer_->body)
                          : absl::InternalError("the stream ended too soon");
          if (streamed_.ok()) streamed_ = answer_->stream(write);
          return streamed_.ok();
        });
  }

  ConnectionStream stream_;
  http::Handler& handler_;

  // Of the current request.
  HiddenParts hidden_;
  bool may_stay_open_ = false;
  bool can_go_on_ = false;
  std::optional<Response> answer_;
  absl::Status streamed_;
};

}  // namespace

std::unique_ptr<Exchanger> Exchanger::Create(Connection& connection,
                                             Handler& handler) {
  return std::make_unique<HttplibExchanger>(connection, handler);
}

}  // namespace posenc::http
