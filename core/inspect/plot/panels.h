// Heatmaps side by side, with their axes and one colour bar.

#ifndef POSENC_CORE_INSPECT_PLOT_PANELS_H_
#define POSENC_CORE_INSPECT_PLOT_PANELS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/inspect/plot/axis.h"
#include "core/inspect/plot/color_scale.h"
#include "core/inspect/plot/figure.h"
#include "core/inspect/plot/reduce.h"

namespace posenc::plot {

struct Panel {
  std::string heading;
  Axis columns;
  Fit fit;                         // Of the columns.
  absl::Span<const double> cells;  // Row-major.

  // Columns of cells that get a bar above them: see SmoothedCells.
  std::vector<bool> faded;

  // Cells of at least this magnitude are circled, if they are few and small. So
  // are cells that are not finite.
  std::optional<double> highlight_from;
};

struct ColorBar {
  std::string title;
  ColorScale scale;
};

absl::StatusOr<Body> DrawPanels(const Axis& rows, const Fit& row_fit,
                                const std::vector<Panel>& panels,
                                const ColorBar& bar);

// The memory that DrawPanels() and ComposeDocument() need for this many pixels.
inline int64_t PanelBytes(int64_t pixels) { return 8 * pixels; }

// Such as "256 positions by 2 channels": what a cell covers along the axes that
// are reduced. Empty if none is.
std::string DescribeCell(const Axis& rows, const Fit& row_fit,
                         const Axis& columns, const Fit& column_fit);

// The caption's sentence on downsampling. `cell` comes from DescribeCell().
std::string DescribeSmoothing(const std::string& cell);

// Explains the bars over faded columns, if there are any.
std::string DescribeFading(const std::vector<Panel>& panels);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_PANELS_H_
