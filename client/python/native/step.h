// Keeps the engine's work apart from the rest of a Python process.

#ifndef POSENC_CLIENT_PYTHON_NATIVE_STEP_H_
#define POSENC_CLIENT_PYTHON_NATIVE_STEP_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace posenc {

// From now on, fork() waits until no step is running. So a child never inherits
// a lock of the engine or of a library that another thread was holding.
void MakeForkWaitForSteps();

// Waits for the running steps and lets no other begin. A daemon thread then
// cannot use a library while the exiting process tears it down.
void StopSteps();

// Runs a short piece of the engine's work, with the default rounding and locale
// whatever this thread had set. PyTorch's set_flush_denormal(), for one, would
// otherwise change the bits of a table. Threads that `work` starts inherit the
// rounding.
absl::Status RunStep(absl::FunctionRef<absl::Status()> work);

// The same for long work, which fork() and exit do not wait for.
absl::Status RunWithDefaults(absl::FunctionRef<absl::Status()> work);

// Returns work(), or an error if it throws, as it does when memory runs out.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> work);

// Whether CatchExceptions() made this error because memory ran out.
bool IsOutOfMemory(const absl::Status& status);

}  // namespace posenc

#endif  // POSENC_CLIENT_PYTHON_NATIVE_STEP_H_
