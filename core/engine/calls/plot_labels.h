// What a figure calls the rows, columns and values of each family.

#ifndef POSENC_CORE_ENGINE_CALLS_PLOT_LABELS_H_
#define POSENC_CORE_ENGINE_CALLS_PLOT_LABELS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/engine/calls/plot_header.h"
#include "core/inspect/plot/figure.h"
#include "core/inspect/plot/waves.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// For a tensor, `spec` is empty.
plot::Axis PlotRows(const v1::EncodingSpec& spec,
                    const v1::Positions& positions, int64_t count);
plot::Axis PlotColumns(const v1::EncodingSpec& spec, const PlottedShape& shape);
std::string PlotValueName(const v1::EncodingSpec& spec);
std::string PlotTitle(const v1::PlotHeader& header);

// The header's channels, or some that are spread over the row. `encoding` has
// the normalized spec and its waves, and is empty for a tensor.
absl::StatusOr<std::vector<plot::Wave>> ChooseWaves(
    const v1::PlotHeader& header, const PlottedShape& shape,
    const v1::EncodingDescription& encoding);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_PLOT_LABELS_H_
