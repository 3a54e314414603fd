#ifndef POSENC_CORE_BASE_FLAGS_EXHAUSTION_H_
#define POSENC_CORE_BASE_FLAGS_EXHAUSTION_H_

#include <string>

namespace posenc {

// From now on, if any thread cannot get memory or start a thread, the process
// prints one line that begins with `program` and exits with kExitError. No
// destructor runs. Call it before any thread starts.
void ExitWhenOutOfMemoryOrThreads(const std::string& program);

}  // namespace posenc

#endif  // POSENC_CORE_BASE_FLAGS_EXHAUSTION_H_
