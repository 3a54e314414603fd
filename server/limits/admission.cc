#include "server/limits/admission.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace posenc {
namespace {

// The largest fraction of each limit that one host, or one connection, may use.
constexpr double kHostShare = 0.875;
constexpr double kConnectionShare = 0.75;

bool Reaches(int64_t count, int64_t limit, double share) {
  return count >= std::max<int64_t>(1, limit * share);
}

bool HasUsedItsShare(const Admission::Load& load,
                     const Admission::Limits& limits, double share) {
  return Reaches(load.calls, limits.calls, share) ||
         Reaches(load.bytes, limits.bytes, share);
}

}  // namespace

Admission::Load Admission::load() const {
  const std::lock_guard lock(mutex_);
  return load_;
}

std::chrono::milliseconds Admission::NextRetryDelay() {
  // The delay grows by this much for each refusal in about the last second.
  // With N callers retrying, it settles near sqrt(N / 250) seconds.
  constexpr int kMillisecondsEach = 4;
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> since =
      now - std::exchange(last_refusal_, now);
  recent_refusals_ = 1 + recent_refusals_ * std::exp(-since.count());
  return std::chrono::milliseconds(
      std::clamp<int64_t>(recent_refusals_ * kMillisecondsEach, 100, 10'000));
}

int64_t Admission::most_for_one_call() const {
  return limits_.bytes * kHostShare;
}

bool Admission::IsHeldBack(const Ticket& ticket) const {
  const Load& host = ticket.host_->load;
  if (ticket.held_ == 0) {
    return load_.calls >= limits_.calls ||
           HasUsedItsShare(host, limits_, kHostShare) ||
           HasUsedItsShare(ticket.connection_->load, limits_, kConnectionShare);
  }
  // A running call that needs only a little more keeps its place in the queue,
  // because it will then finish and free its memory.
  const int64_t more = ticket.wanted_ - ticket.held_;
  return more > limits_.bytes - most_for_one_call() &&
         (load_.bytes + more > limits_.bytes ||
          host.bytes + more > most_for_one_call());
}

Admission::Ticket* Admission::NextInLine() const {
  const auto rank = [](const Ticket* ticket) {
    return std::pair(ticket->host_->load.bytes - ticket->held_,
                     ticket->connection_->load.bytes - ticket->held_);
  };
  Ticket* next = nullptr;
  for (Ticket* ticket : queue_) {
    if (IsHeldBack(*ticket)) continue;
    if (next == nullptr || rank(ticket) < rank(next)) next = ticket;
  }
  return next;
}

void Admission::Count(const Ticket& ticket, Load change) {
  for (Load* load : {&load_, &ticket.host_->load, &ticket.connection_->load}) {
    load->bytes += change.bytes;
    load->calls += change.calls;
    load->waiting += change.waiting;
  }
}

void Admission::LeaveQueue(Ticket& ticket) {
  queue_.erase(ticket.place_);
  ticket.wanted_ = 0;
  Count(ticket, {.waiting = -1});
}

bool Admission::GrantIfItFits(Ticket& ticket) {
  const int64_t more = ticket.wanted_ - ticket.held_;
  if (load_.bytes + more > limits_.bytes) return false;
  Count(ticket, {.bytes = more, .calls = ticket.held_ == 0 ? 1 : 0});
  ticket.held_ += more;
  LeaveQueue(ticket);
  return true;
}

void Admission::GrantAndUnlock(std::unique_lock<std::mutex>& lock) {
  std::vector<std::function<void()>> granted;
  for (Ticket* next = NextInLine(); next != nullptr && GrantIfItFits(*next);
       next = NextInLine()) {
    granted.push_back(next->on_granted_);
  }
  lock.unlock();
  for (const std::function<void()>& tell : granted) tell();
}

Admission::Ticket::Ticket(Admission& admission, Caller caller,
                          std::function<void()> on_granted)
    : admission_(admission),
      caller_(std::move(caller)),
      on_granted_(std::move(on_granted)) {
  const std::lock_guard lock(admission_.mutex_);
  host_ = &admission_.accounts_[caller_.host];
  connection_ = &admission_.accounts_[caller_.connection];
  ++host_->tickets;
  ++connection_->tickets;
}

Admission::Ticket::~Ticket() {
  std::unique_lock lock(admission_.mutex_);
  if (wanted_ > 0) admission_.LeaveQueue(*this);
  if (held_ > 0) admission_.Count(*this, {.bytes = -held_, .calls = -1});
  if (--host_->tickets == 0) admission_.accounts_.erase(caller_.host);
  if (--connection_->tickets == 0) {
    admission_.accounts_.erase(caller_.connection);
  }
  admission_.GrantAndUnlock(lock);
}

Admission::Answer Admission::Ticket::Reserve(int64_t bytes) {
  const Limits& limits = admission_.limits_;
  if (bytes > admission_.most_for_one_call()) return Answer::kNeverFits;

  std::unique_lock lock(admission_.mutex_);
  const bool may_wait =
      held_ > 0 ||
      (admission_.load_.waiting < limits.waiting &&
       !Reaches(host_->load.waiting, limits.waiting, kHostShare) &&
       !Reaches(connection_->load.waiting, limits.waiting, kConnectionShare));
  wanted_ = bytes;
  place_ = admission_.queue_.insert(admission_.queue_.end(), this);
  admission_.Count(*this, {.waiting = 1});
  if (admission_.NextInLine() == this && admission_.GrantIfItFits(*this)) {
    // This grant lowered the caller's priority, so another call that fits may
    // now be first in the queue.
    admission_.GrantAndUnlock(lock);
    return Answer::kGranted;
  }
  if (may_wait) return Answer::kWaiting;
  admission_.LeaveQueue(*this);
  return Answer::kQueueFull;
}

bool Admission::Ticket::IsInTheWay() const {
  const std::lock_guard lock(admission_.mutex_);
  const Limits& limits = admission_.limits_;
  const auto blocks = [&](const Load& load, double share) {
    return load.waiting > 0 && HasUsedItsShare(load, limits, share);
  };
  return blocks(connection_->load, kConnectionShare) ||
         blocks(host_->load, kHostShare) || blocks(admission_.load_, 1) ||
         admission_.NextInLine() != nullptr;
}

}  // namespace posenc
