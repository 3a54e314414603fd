#include "client/python/native/step.h"

#include <pthread.h>

#include <cfenv>
#include <clocale>
#include <exception>
#include <new>

namespace posenc {
namespace {

// Steps share this lock, and fork() takes it alone. It prefers the writer, so
// that busy threads cannot hold up a fork for ever.
constexpr pthread_rwlock_t kUnlocked =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t steps_lock = kUnlocked;

// Made beforehand, since making a status takes memory.
const absl::Status& OutOfMemory() {
  static const auto* const status =
      new absl::Status(absl::ResourceExhaustedError("out of memory"));
  return *status;
}

}  // namespace

void MakeForkWaitForSteps() {
  OutOfMemory();
  pthread_atfork(
      StopSteps, [] { pthread_rwlock_unlock(&steps_lock); },
      [] { steps_lock = kUnlocked; });
}

void StopSteps() { pthread_rwlock_wrlock(&steps_lock); }

absl::Status RunStep(absl::FunctionRef<absl::Status()> work) {
  pthread_rwlock_rdlock(&steps_lock);
  absl::Status status = RunWithDefaults(work);
  pthread_rwlock_unlock(&steps_lock);
  return status;
}

absl::Status RunWithDefaults(absl::FunctionRef<absl::Status()> work) {
  static const auto c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const auto locale = uselocale(c_locale);
  std::fenv_t rounding;
  std::fegetenv(&rounding);
  std::fesetenv(FE_DFL_ENV);

  absl::Status status = CatchExceptions(work);

  std::fesetenv(&rounding);
  uselocale(locale);
  return status;
}

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

bool IsOutOfMemory(const absl::Status& status) {
  return status == OutOfMemory();
}

}  // namespace posenc
