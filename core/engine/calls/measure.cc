// The call Measure.

#include "core/inspect/measure/measure.h"

#include "core/engine/calls/calls.h"

namespace posenc {

std::unique_ptr<Job> NewMeasureJob(TableCache& cache, Store& /*store*/) {
  return NewUnaryJob<v1::MeasureRequest>(
      [&cache](const auto& request) { return Measure(cache, request); });
}

}  // namespace posenc
