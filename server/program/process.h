// What concerns the whole process, and so is no business of a Server's.

#ifndef POSENC_SERVER_PROGRAM_PROCESS_H_
#define POSENC_SERVER_PROGRAM_PROCESS_H_

#include "absl/time/time.h"

namespace posenc {

// Sets up the allocator, signals and limits. Call it before any thread starts.
void PrepareProcess();

// Returns when SIGINT or SIGTERM comes, or after `timeout`.
void WaitForStopSignal(absl::Duration timeout = absl::InfiniteDuration());

// Whether one has come that nobody has waited for.
bool IsStopPending();

// From now on a stop signal, or the end of `timeout`, ends the process at once.
// It is the last resort against a step that never returns, as on a hung volume.
void ExitAtTheLatestAfter(absl::Duration timeout);

// Gives freed memory back to the system.
void ReleaseFreeMemory();

}  // namespace posenc

#endif  // POSENC_SERVER_PROGRAM_PROCESS_H_
