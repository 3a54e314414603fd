#include "server/http/net/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "server/limits/caller.h"

namespace posenc::http {
namespace {

// Longer than proxies keep a connection, so that they are the ones to close it.
constexpr absl::Duration kIdleTimeout = absl::Seconds(120);

// For a TLS handshake, for a request's headers, and for taking a response that
// is not part of a call.
constexpr absl::Duration kHeadTimeout = absl::Seconds(10);

Connection::Watchdog GiveUpAfter(absl::Duration limit) {
  return [limit](absl::Duration waited, bool /*is_writing*/) {
    return waited < limit ? absl::OkStatus()
                          : absl::UnavailableError("the client is too slow");
  };
}

// As gRPC names it, so that a host has one share of the server, and not two.
std::string PeerName(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof(address),
              host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  absl::string_view ip = host.data();
  return address.ss_family == AF_INET || (absl::StrContains(ip, '.') &&
                                          absl::ConsumePrefix(&ip, "::ffff:"))
             ? absl::StrCat("ipv4:", ip, ":", port.data())
             : absl::StrCat("ipv6:%5B", ip, "%5D:", port.data());
}

}  // namespace

Listener::Listener(std::vector<File> sockets, const Certificates* certificates,
                   absl::Duration max_age, Handler& handler,
                   std::function<void()> on_full)
    : sockets_(std::move(sockets)),
      certificates_(certificates),
      max_age_(max_age),
      handler_(handler),
      on_full_(std::move(on_full)),
      acceptor_([this] { Accept(); }) {}

void Listener::Accept() {
  // OpenSSL's writes would raise it. The clients' threads inherit this mask.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  std::vector<pollfd> wanted;
  wanted.reserve(sockets_.size());
  for (const File& socket : sockets_) {
    wanted.push_back({socket.descriptor(), POLLIN});
  }
  while (true) {
    poll(wanted.data(), wanted.size(), -1);
    for (const pollfd& one : wanted) {
      if ((one.revents & POLLHUP) != 0) return;  // From Shutdown().
      if (one.revents == 0) continue;
      sockaddr_storage peer = {};
      socklen_t size = sizeof(peer);
      File socket(accept4(one.fd, reinterpret_cast<sockaddr*>(&peer), &size,
                          SOCK_CLOEXEC | SOCK_NONBLOCK),
                  "");
      if (socket.descriptor() >= 0) {
        Add(std::move(socket), PeerName(peer));
      } else {
        absl::SleepFor(absl::Milliseconds(10));  // Perhaps out of descriptors.
      }
    }
  }
}

void Listener::Add(File socket, const std::string& peer) {
  const int yes = 1;
  setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  std::string host = Caller::OfPeer(peer).host;
  const std::lock_guard lock(mutex_);
  if (!MakeRoomFor(host)) return on_full_();
  const auto client = clients_.insert(
      clients_.end(), {Connection(std::move(socket), peer), std::move(host)});
  try {
    client->thread = std::thread([this, client] { Serve(client); });
  } catch (const std::system_error&) {
    clients_.erase(client);
    on_full_();
  }
}

bool Listener::MakeRoomFor(const std::string& host) {
  int all = 0;
  int own = 0;
  for (const Client& client : clients_) {
    if (client.state == Client::State::kInterrupted) continue;
    ++all;
    if (client.host == host) ++own;
  }
  const bool has_its_share = own >= kMaxConnectionsOfAHost;
  if (all < kMaxConnections && !has_its_share) return true;
  // Interrupted threads end at once, unless the machine is too busy even for
  // that.
  if (std::ssize(clients_) - all >= kMaxConnections) return false;
  const auto idle = absl::c_find_if(clients_, [&](const Client& client) {
    return client.state == Client::State::kIdle &&
           (!has_its_share || client.host == host);
  });
  if (idle == clients_.end()) return false;
  Interrupt(*idle);
  return true;
}

void Listener::Interrupt(Client& client) {
  client.state = Client::State::kInterrupted;
  client.connection.Interrupt();
}

bool Listener::SetState(Clients::iterator client, Client::State state) {
  const std::lock_guard lock(mutex_);
  if (client->state == Client::State::kInterrupted) return false;
  client->state = state;
  clients_.splice(clients_.end(), clients_, client);
  return !is_stopping_;
}

void Listener::Serve(Clients::iterator client) {
  ServeRequests(client);
  SetState(client, Client::State::kIdle);
  client->connection.Linger();

  std::unique_lock lock(mutex_);
  std::thread previous = std::exchange(last_ended_, std::move(client->thread));
  clients_.erase(client);
  client_ended_.notify_all();
  lock.unlock();
  if (previous.joinable()) previous.join();
}

void Listener::ServeRequests(Clients::iterator client) {
  Connection& connection = client->connection;
  if (certificates_ != nullptr) {
    connection.Watch(GiveUpAfter(kHeadTimeout));
    const absl::Status status = connection.StartTls(*certificates_->context());
    if (absl::IsInvalidArgument(status)) {
      connection
          .Write(
              "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n"
              "Content-Type: application/json\r\n\r\n" +
              handler_.Refuse(400, status).body)
          .IgnoreError();
    }
    if (!status.ok()) return;
  }
  const auto exchanger = Exchanger::Create(connection, handler_);
  const auto on_head = [&, end = absl::Now() + max_age_] {
    return SetState(client, Client::State::kBusy) && absl::Now() < end;
  };
  do {
    connection.Watch(GiveUpAfter(kIdleTimeout));
    if (!connection.WaitForBytes().ok()) return;
    connection.Watch(GiveUpAfter(kHeadTimeout));
  } while (exchanger->Next(on_head) && SetState(client, Client::State::kIdle));
}

void Listener::Shutdown(absl::Duration grace) {
  if (!acceptor_.joinable()) return;
  for (const File& socket : sockets_) shutdown(socket.descriptor(), SHUT_RDWR);
  acceptor_.join();
  sockets_.clear();

  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  for (Client& client : clients_) {
    if (client.state == Client::State::kIdle) Interrupt(client);
  }
  const auto all_ended = [this] { return clients_.empty(); };
  client_ended_.wait_for(
      lock, absl::ToChronoNanoseconds(std::min(grace, absl::Hours(24 * 365))),
      all_ended);
  absl::c_for_each(clients_, Interrupt);
  client_ended_.wait(lock, all_ended);
  lock.unlock();
  if (last_ended_.joinable()) last_ended_.join();
}

}  // namespace posenc::http
