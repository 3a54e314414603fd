// The similarity of positions, RoPE's scores, and the drift of low-precision
// code.

#ifndef POSENC_CORE_INSPECT_MEASURE_MEASURE_H_
#define POSENC_CORE_INSPECT_MEASURE_MEASURE_H_

#include "absl/status/statusor.h"
#include "core/encodings/cache/table_cache.h"
#include "posenc/v1/measure.pb.h"

namespace posenc {

// Answers `request` as measure.proto describes.
absl::StatusOr<v1::MeasureResponse> Measure(TableCache& cache,
                                            const v1::MeasureRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_INSPECT_MEASURE_MEASURE_H_
