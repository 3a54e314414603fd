#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_STEP_QUEUE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_STEP_QUEUE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// Splits long work into short steps, so that the caller can stop between any
// two. What a step adds runs before anything that was already waiting, so steps
// nest as function calls do.
class StepQueue {
 public:
  void Then(std::function<void()> step);

  // Adds as many steps as it takes to visit every row, in order.
  void ForEachRow(Rows rows,
                  std::function<void(int64_t number, const Row& row)> visit);

  bool done() const { return waiting_.empty() && added_.empty(); }

  void Step();

 private:
  std::vector<std::function<void()>> waiting_;  // The next one is last.
  std::vector<std::function<void()>> added_;    // The next one is first.
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_STEP_QUEUE_H_
