#include "server/http/net/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "core/base/status.h"
#include "openssl/err.h"
#include "openssl/ssl.h"

namespace posenc::http {
namespace {

constexpr size_t kReadBytes = 16384;  // One TLS record.
constexpr int kWatchMilliseconds = 50;

absl::Status ClientWentAway() {
  return absl::CancelledError("the client went away");
}

// What to poll for after a call that moved nothing, or 0 if it failed for good.
int16_t EventsAfter(int result, SSL* tls, bool is_writing) {
  if (tls == nullptr) {
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) return 0;
    return is_writing ? POLLOUT : POLLIN;
  }
  const int error = SSL_get_error(tls, result);
  if (error == SSL_ERROR_WANT_READ) return POLLIN;
  return error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

}  // namespace

Connection::Connection(File socket, std::string peer)
    : socket_(std::move(socket)),
      peer_(std::move(peer)),
      tls_(nullptr, SSL_free),
      buffer_(kReadBytes) {}

void Connection::Watch(Watchdog watchdog) {
  watchdog_ = std::move(watchdog);
  waited_ = {};
  moved_bytes_ = 0;
}

template <typename Attempt>
absl::StatusOr<size_t> Connection::Retry(bool is_writing, Attempt attempt) {
  while (true) {
    if (tls_ != nullptr) ERR_clear_error();
    const int result = attempt();
    if (result > 0) {
      moved_bytes_ += result;
      if (moved_bytes_ >= kProgressBytes) {
        waited_ = {};
        moved_bytes_ = 0;
      }
      return result;
    }
    pollfd wanted = {socket_.descriptor(),
                     EventsAfter(result, tls_.get(), is_writing)};
    if (wanted.events == 0) return ClientWentAway();
    POSENC_RETURN_IF_ERROR(watchdog_(absl::FromChrono(waited_), is_writing));
    const auto start = std::chrono::steady_clock::now();
    poll(&wanted, 1, kWatchMilliseconds);
    waited_ += std::chrono::steady_clock::now() - start;
  }
}

absl::Status Connection::StartTls(SSL_CTX& context) {
  tls_.reset(SSL_new(&context));
  if (tls_ == nullptr || SSL_set_fd(tls_.get(), socket_.descriptor()) != 1) {
    return absl::ResourceExhaustedError("no memory for TLS");
  }
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  absl::Status status =
      Retry(false, [&] { return SSL_accept(tls_.get()); }).status();
  if (status.ok()) return status;
  tls_.reset();
  return ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST
             ? InvalidArgument("this port uses TLS; write https://")
             : status;
}

absl::Status Connection::WaitForBytes() {
  if (!unread_.empty()) return absl::OkStatus();
  const auto read = [&]() -> int {
    return tls_ != nullptr
               ? SSL_read(tls_.get(), buffer_.data(), kReadBytes)
               : recv(socket_.descriptor(), buffer_.data(), kReadBytes, 0);
  };
  POSENC_ASSIGN_OR_RETURN(const size_t count, Retry(false, read));
  unread_ = {buffer_.data(), count};
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> Connection::Read(size_t size) {
  POSENC_RETURN_IF_ERROR(WaitForBytes());
  const absl::string_view bytes = unread_.substr(0, size);
  unread_.remove_prefix(bytes.size());
  return bytes;
}

absl::Status Connection::Write(absl::string_view bytes) {
  const auto write = [&]() -> int {
    return tls_ != nullptr
               ? SSL_write(tls_.get(), bytes.data(), bytes.size())
               : send(socket_.descriptor(), bytes.data(), bytes.size(), 0);
  };
  while (!bytes.empty()) {
    POSENC_ASSIGN_OR_RETURN(const size_t count, Retry(true, write));
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

bool Connection::IsClosed() const {
  pollfd wanted = {socket_.descriptor(), POLLRDHUP};
  return poll(&wanted, 1, 0) > 0;
}

void Connection::Interrupt() { shutdown(socket_.descriptor(), SHUT_RDWR); }

void Connection::Linger() {
  if (tls_ != nullptr) SSL_shutdown(tls_.get());
  tls_.reset();
  shutdown(socket_.descriptor(), SHUT_WR);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  const auto check_time = [end](auto... /*unused*/) {
    return std::chrono::steady_clock::now() < end ? absl::OkStatus()
                                                  : ClientWentAway();
  };
  Watch(check_time);
  while (check_time().ok() && Read(kReadBytes).ok()) {
  }
}

}  // namespace posenc::http
