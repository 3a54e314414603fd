#include "server/program/process.h"

#include <malloc.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "core/base/flags/command.h"
#include "core/base/limits.h"
#include "server/log.h"

namespace posenc {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void PrepareProcess() {
#ifdef __GLIBC__
  // One thread builds a block and another frees it. With a heap for each
  // thread, the freed blocks pile up where no one reuses them, far past the
  // budget.
  mallopt(M_ARENA_MAX, 1);
  // Thousands of chunks are allocated and freed. Keep their pages for reuse,
  // until ReleaseFreeMemory() gives them back.
  mallopt(M_MMAP_THRESHOLD, 2 * kMaxMessageBytes);
  mallopt(M_TRIM_THRESHOLD, 8 * kMaxMessageBytes);
#endif
  // Debian's Abseil would record the order of all the locks that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  // Blocked in every thread, so that only WaitForStopSignal() sees them.
  const sigset_t stop_signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // Exceeding `ulimit -f`, or logging to a closed pipe, then fails that one
  // write instead of killing the server.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);

  // A large training job has more ranks than the usual soft limit of 1024 open
  // files.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void WaitForStopSignal(absl::Duration timeout) {
  const sigset_t stop_signals = StopSignals();
  const timespec limit = absl::ToTimespec(timeout);
  const bool is_limited = timeout != absl::InfiniteDuration();
  while (sigtimedwait(&stop_signals, nullptr, is_limited ? &limit : nullptr) <
             0 &&
         errno == EINTR) {
  }
}

bool IsStopPending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 ||
         sigismember(&pending, SIGTERM) == 1;
}

void ForceExitAfter(absl::Duration timeout) {
  std::thread([timeout] {
    WaitForStopSignal(timeout);
    Log(LogLevel::kWarning, "exiting before the calls in flight have ended");
    std::_Exit(kExitError);
  }).detach();
}

void ReleaseFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace posenc
