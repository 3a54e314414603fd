#ifndef POSENC_SERVER_HTTP_NET_LISTENER_H_
#define POSENC_SERVER_HTTP_NET_LISTENER_H_

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "core/formats/io/file.h"
#include "server/http/net/connection.h"
#include "server/http/net/exchange.h"
#include "server/security/certificates.h"

namespace posenc::http {

// Accepts connections, and serves each on a thread of its own. Thread-safe.
//
// There are at most kMaxConnections, and one host may not have them all. Past
// that, a new connection replaces the one that has gone longest without a
// request in progress. So clients that connect and say nothing, or send their
// headers slowly, keep nobody out.
class Listener {
 public:
  static constexpr int kMaxConnections = 512;
  static constexpr int kMaxConnectionsOfAHost = 448;

  // `sockets` are listening. `certificates` is null for no TLS. A connection
  // older than `max_age` ends after its next request. `on_full` is
  // told of each connection that is closed because none could be replaced.
  Listener(std::vector<File> sockets, const Certificates* certificates,
           absl::Duration max_age, Handler& handler,
           std::function<void()> on_full);
  ~Listener() { Shutdown(absl::ZeroDuration()); }

  // Takes no new requests, and waits for those in progress. Any that outlast
  // `grace` are cut off. One thread at a time may call it.
  void Shutdown(absl::Duration grace);

 private:
  struct Client {
    enum class State { kIdle, kBusy, kInterrupted };

    Connection connection;
    std::string host;
    State state = State::kIdle;
    std::thread thread;
  };
  using Clients = std::list<Client>;

  void Accept();
  void Add(File socket, const std::string& peer);
  void Serve(Clients::iterator client);
  void ServeRequests(Clients::iterator client);

  // Returns false if the client is to make no more requests.
  bool SetState(Clients::iterator client, Client::State state);

  // These need mutex_.
  bool MakeRoomFor(const std::string& host);
  static void Interrupt(Client& client);

  std::vector<File> sockets_;
  const Certificates* const certificates_;
  const absl::Duration max_age_;
  Handler& handler_;
  const std::function<void()> on_full_;

  std::mutex mutex_;  // Guards all below but acceptor_, and each state.
  std::condition_variable client_ended_;
  Clients clients_;         // The one that became idle last is last.
  std::thread last_ended_;  // The next thread to end joins it.
  bool is_stopping_ = false;
  std::thread acceptor_;
};

}  // namespace posenc::http

#endif  // POSENC_SERVER_HTTP_NET_LISTENER_H_
