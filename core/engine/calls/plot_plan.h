#ifndef POSENC_CORE_ENGINE_CALLS_PLOT_PLAN_H_
#define POSENC_CORE_ENGINE_CALLS_PLOT_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/encodings/cache/table_cache.h"
#include "core/encodings/encoding.h"
#include "core/inspect/plot/figure.h"
#include "core/tensor/chunk.h"
#include "posenc/v1/plot.pb.h"

namespace posenc {

// The rows of a spec that a plot shows.
struct PlottedTable {
  std::shared_ptr<const Encoding> encoding;
  RequestedPositions positions;
  v1::Dtype dtype;
  int64_t width;
};

// The tensor that its client sends.
struct PlottedTensor {
  ChunkChecker checker;
  v1::Dtype dtype;
  int64_t width;  // Of a position, which may be several of the chunks' rows.
};

// A checked PlotHeader. The figure takes `rows` rows, each of them the tensor's
// values followed by the table's.
struct PlotPlan {
  static absl::StatusOr<PlotPlan> Create(TableCache& cache,
                                         const v1::PlotHeader& header);

  std::unique_ptr<plot::Figure> figure;
  int64_t rows = 0;
  std::optional<PlottedTensor> tensor;
  std::optional<PlottedTable> table;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_PLOT_PLAN_H_
