#include "core/base/flags/exhaustion.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string_view>
#include <tuple>

#include "core/base/flags/command.h"

namespace posenc {
namespace {

std::array<char, 32> program_name;  // Empty until the handlers are set.

// Allocates nothing, and is safe in a signal handler.
[[noreturn]] void ExitSaying(std::string_view problem) {
  static std::atomic_flag exiting;
  if (exiting.test_and_set()) {
    while (true) pause();  // Another thread is printing the line.
  }
  std::array<char, 256> line;
  size_t size =
      std::string_view(program_name.data()).copy(line.data(), line.size());
  size += problem.copy(line.data() + size, line.size() - size);
  std::ignore = write(STDERR_FILENO, line.data(), size);
  std::_Exit(kExitError);
}

[[noreturn]] void OnOutOfMemory() {
  ExitSaying(
      ": out of memory; raise the limit (`ulimit -v`), or ask for less at a "
      "time\n");
}

// gRPC calls abort() when malloc() fails. Any other abort goes ahead as usual.
void OnAbort(int signal) {
  if (errno == ENOMEM) OnOutOfMemory();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void ExitWhenOutOfMemoryOrThreads(const std::string& program) {
  program.copy(program_name.data(), program_name.size() - 1);
  // Throwing std::bad_alloc would not work, because gRPC swallows exceptions
  // from its callbacks.
  std::set_new_handler(OnOutOfMemory);
  std::signal(SIGABRT, OnAbort);
}

}  // namespace posenc

// gRPC hangs or aborts if it cannot start a thread, and reports no error. So we
// wrap pthread_create() for the whole process, except in sanitizer builds,
// which wrap it themselves.
#ifndef POSENC_HAS_SANITIZER
extern "C" int pthread_create(pthread_t* thread,
                              const pthread_attr_t* attributes,
                              void* (*start)(void*), void* argument) noexcept {
  static const auto create = reinterpret_cast<decltype(&pthread_create)>(
      dlsym(RTLD_NEXT, "pthread_create"));
  const int error = create(thread, attributes, start, argument);
  if (error == EAGAIN && posenc::program_name[0] != '\0') {
    posenc::ExitSaying(
        ": cannot start a thread; raise the limit on processes (`ulimit -u`, "
        "pids.max) or on memory (`ulimit -v`)\n");
  }
  return error;
}
#endif
