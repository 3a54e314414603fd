#ifndef POSENC_CORE_INSPECT_PLOT_HEATMAP_H_
#define POSENC_CORE_INSPECT_PLOT_HEATMAP_H_

#include <memory>

#include "core/inspect/plot/figure.h"

namespace posenc::plot {

// Every value as a colour.
std::unique_ptr<Figure> NewHeatmap(Subject subject);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_HEATMAP_H_
