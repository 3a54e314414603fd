#ifndef POSENC_CORE_FORMATS_IO_SCRATCH_IN_MEMORY_H_
#define POSENC_CORE_FORMATS_IO_SCRATCH_IN_MEMORY_H_

#include <utility>

namespace posenc {

// While one exists, the scratch files that its thread creates stay in memory,
// however large. It is for a caller that has set that memory aside.
class ScratchInMemory {
 public:
  ScratchInMemory() : was_on_(std::exchange(IsOn(), true)) {}
  ScratchInMemory(const ScratchInMemory&) = delete;
  ScratchInMemory& operator=(const ScratchInMemory&) = delete;
  ~ScratchInMemory() { IsOn() = was_on_; }

 private:
  friend class File;

  static bool& IsOn() {
    thread_local bool is_on = false;
    return is_on;
  }

  const bool was_on_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_SCRATCH_IN_MEMORY_H_
