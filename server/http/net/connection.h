#ifndef POSENC_SERVER_HTTP_NET_CONNECTION_H_
#define POSENC_SERVER_HTTP_NET_CONNECTION_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/formats/io/file.h"
#include "openssl/types.h"

namespace posenc::http {

// One client's socket, with or without TLS. Reads and writes block, but only
// for as long as the Watchdog allows. One thread at a time may use it, except
// that any may call Interrupt() and peer().
class Connection {
 public:
  // Is asked several times a second while we wait for the client, and gives up
  // by returning an error. `waited` is the time that we have spent waiting for
  // the current kProgressBytes, so a trickle of bytes does not reset it.
  using Watchdog =
      std::function<absl::Status(absl::Duration waited, bool is_writing)>;
  static constexpr int64_t kProgressBytes = int64_t{64} << 10;

  // `socket` must not block. `peer` is as gRPC names it: "ipv4:10.0.0.7:41234".
  Connection(File socket, std::string peer);

  const std::string& peer() const { return peer_; }

  // Call it before the first read or write. It sets `waited` to zero.
  void Watch(Watchdog watchdog);

  absl::Status StartTls(SSL_CTX& context);

  // Waits for at least one byte, and leaves it for Read().
  absl::Status WaitForBytes();

  // Returns from 1 to `size` bytes. The end of the input is an error.
  absl::StatusOr<absl::string_view> Read(size_t size);

  absl::Status Write(absl::string_view bytes);

  // Whether the client has closed its side, or Interrupt() was called.
  bool IsClosed() const;

  // Makes every read and write fail, also one that is waiting.
  void Interrupt();

  // Ends our side, and for a short while discards what the client still sends.
  // Closing with bytes unread would reset the connection, and the client might
  // then never see our answer.
  void Linger();

 private:
  // Makes a read, a write or a handshake, waiting until it moves some bytes.
  template <typename Attempt>
  absl::StatusOr<size_t> Retry(bool is_writing, Attempt attempt);

  File socket_;
  std::string peer_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  Watchdog watchdog_;
  std::chrono::steady_clock::duration waited_{};
  int64_t moved_bytes_ = 0;  // Since waited_ was last zero.
  std::vector<char> buffer_;
  absl::string_view unread_;  // Of buffer_.
};

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_NET_CONNECTION_H_
