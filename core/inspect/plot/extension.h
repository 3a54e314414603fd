#ifndef POSENC_CORE_INSPECT_PLOT_EXTENSION_H_
#define POSENC_CORE_INSPECT_PLOT_EXTENSION_H_

#include <string>

#include "posenc/v1/extension.pb.h"

namespace posenc::plot {

// An SVG document with a panel for each method: how much it slows each pair.
std::string DrawExtension(const v1::PlanExtensionResponse& plan);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_EXTENSION_H_
