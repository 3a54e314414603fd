#ifndef POSENC_SERVER_LIMITS_ADMISSION_H_
#define POSENC_SERVER_LIMITS_ADMISSION_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "server/limits/caller.h"

namespace posenc {

// Decides which calls may run, by their number and by the memory that they
// hold. Thread-safe.
//
// Those that do not fit wait. The first to go is that of the caller who holds
// the least, and among equals the oldest. A caller who has most of any
// limit gets no more, which leaves room for a newcomer. The one that is next is
// not passed, unless it is a running call that wants much more.
class Admission {
 public:
  struct Limits {
    int64_t bytes = 0;
    int64_t calls = 0;
    int64_t waiting = 0;
  };

  // What some calls hold, and how many wait.
  using Load = Limits;

  enum class Answer { kGranted, kWaiting, kQueueFull, kNeverFits };

  class Ticket;

  explicit Admission(Limits limits) : limits_(limits) {}

  int64_t most_for_one_call() const;
  Load load() const;

  // Counts a refusal, and returns how long its caller should stay away. That
  // grows with the rate of refusals, so that retries do not become the load.
  std::chrono::milliseconds NextRetryDelay();

 private:
  using Clock = std::chrono::steady_clock;

  struct Account {
    Load load;
    int tickets = 0;
  };

  // These need mutex_.
  bool IsHeldBack(const Ticket& ticket) const;
  Ticket* NextInLine() const;
  void Count(const Ticket& ticket, Load change);
  void LeaveQueue(Ticket& ticket);
  bool GrantIfItFits(Ticket& ticket);

  // Grants what it can, unlocks, and tells the tickets' owners.
  void GrantAndUnlock(std::unique_lock<std::mutex>& lock);

  const Limits limits_;

  mutable std::mutex mutex_;  // Guards all below, and every Ticket's state.
  Load load_;
  std::unordered_map<std::string, Account> accounts_;
  std::list<Ticket*> queue_;  // Oldest first.
  double recent_refusals_ = 0;
  Clock::time_point last_refusal_;
};

// One call's claim. When it goes, which must be before its Admission does, it
// leaves the queue and gives back what it holds.
//
// Reserve() and the destructor may run other tickets' `on_granted`. So hold
// no lock that those take.
class Admission::Ticket {
 public:
  // `on_granted` runs on any thread when a wait ends well, and may outlast this
  // object.
  Ticket(Admission& admission, Caller caller, std::function<void()> on_granted);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  // Asks to hold `bytes` in all, which is more than now. Not while it waits.
  Answer Reserve(int64_t bytes);

  // Whether a call waits that might go if this one ended.
  bool IsInTheWay() const;

  const Caller& caller() const { return caller_; }

 private:
  friend class Admission;

  Admission& admission_;
  const Caller caller_;
  const std::function<void()> on_granted_;
  Account* host_;
  Account* connection_;
  int64_t held_ = 0;
  int64_t wanted_ = 0;                  // Zero unless it waits.
  std::list<Ticket*>::iterator place_;  // In the queue, while it waits.
};

}  // namespace posenc

#endif  // POSENC_SERVER_LIMITS_ADMISSION_H_
