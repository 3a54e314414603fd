#ifndef POSENC_CORE_INSPECT_PLOT_WAVES_H_
#define POSENC_CORE_INSPECT_PLOT_WAVES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/inspect/plot/figure.h"

namespace posenc::plot {

struct Wave {
  int64_t column;
  std::string heading;
};

// Some columns, each as a curve along the rows, in a strip of its own.
std::unique_ptr<Figure> NewWaves(Subject subject, std::vector<Wave> waves);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_WAVES_H_
