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

// Admission control: limits how many calls run at once, and how much memory
// they hold. Thread-safe.
//
// A call that does not fit waits in a queue. The caller that holds the least
// memory goes first, and ties go to the oldest call. No caller may use all of a
// limit, so there is always room for a new one. Smaller calls do not overtake
// the first in the queue, unless that is a running call that asks for much more
// memory.
class Admission {
 public:
  struct Limits {
    int64_t bytes = 0;
    int64_t calls = 0;
    int64_t waiting = 0;
  };

  // The current use of each limit, by one caller or by all.
  using Load = Limits;

  enum class Answer { kGranted, kWaiting, kQueueFull, kNeverFits };

  class Ticket;

  explicit Admission(Limits limits) : limits_(limits) {}

  int64_t most_for_one_call() const;
  Load load() const;

  // Counts a refusal, and returns how long the caller should wait before it
  // retries. The delay grows with the rate of refusals, so that retries do not
  // overload the server.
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

// One call's reservation. Its destructor leaves the queue and releases the
// memory. It must not outlive its Admission.
//
// Reserve() and the destructor may run other tickets' `on_granted`. So hold
// no lock that those take.
class Admission::Ticket {
 public:
  // `on_granted` runs on any thread when a waiting Reserve() is granted. It may
  // still be running after this object is destroyed.
  Ticket(Admission& admission, Caller caller, std::function<void()> on_granted);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  // Asks to raise the reservation to a total of `bytes`. Do not call it while
  // an earlier request is waiting.
  Answer Reserve(int64_t bytes);

  // Whether ending this call might let a waiting one run.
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
