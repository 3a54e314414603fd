#include "core/inspect/diagnose/common/step_queue.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

namespace posenc::diagnose {

void StepQueue::Then(std::function<void()> step) {
  added_.push_back(std::move(step));
}

void StepQueue::ForEachRow(Rows rows,
                           std::function<void(int64_t, const Row&)> visit) {
  constexpr int64_t kValuesPerStep = 1 << 20;
  constexpr int64_t kRowOverhead = 16;  // In values.
  const int64_t stride = kValuesPerStep / (rows.width + kRowOverhead);
  const int64_t count = rows.count;
  const auto shared = std::make_shared<std::pair<Rows, decltype(visit)>>(
      std::move(rows), std::move(visit));
  for (int64_t first = 0; first < count; first += stride) {
    Then([shared, first, end = std::min(first + stride, count)] {
      Row row;
      for (int64_t number = first; number < end; ++number) {
        shared->first.Read(number, row);
        shared->second(number, row);
      }
    });
  }
}

void StepQueue::Step() {
  std::move(added_.rbegin(), added_.rend(), std::back_inserter(waiting_));
  added_.clear();
  const std::function<void()> step = std::move(waiting_.back());
  waiting_.pop_back();
  step();
}

}  // namespace posenc::diagnose
