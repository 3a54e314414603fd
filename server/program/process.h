// Process-wide settings and signals, which the Server class leaves alone.

#ifndef POSENC_SERVER_PROGRAM_PROCESS_H_
#define POSENC_SERVER_PROGRAM_PROCESS_H_

#include "absl/time/time.h"

namespace posenc {

// Sets up the allocator, signals and limits. Call it before any thread starts.
void PrepareProcess();

// Returns when SIGINT or SIGTERM comes, or after `timeout`.
void WaitForStopSignal(absl::Duration timeout = absl::InfiniteDuration());

// Whether SIGINT or SIGTERM is pending.
bool IsStopPending();

// From now on a stop signal, or the end of `timeout`, ends the process at once.
// This is the last resort if a call never returns, such as on a hung network
// volume.
void ForceExitAfter(absl::Duration timeout);

// Gives freed memory back to the system.
void ReleaseFreeMemory();

}  // namespace posenc

#endif  // POSENC_SERVER_PROGRAM_PROCESS_H_
