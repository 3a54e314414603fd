#ifndef POSENC_CORE_INSPECT_PLOT_OVERLAY_H_
#define POSENC_CORE_INSPECT_PLOT_OVERLAY_H_

#include <memory>
#include <optional>

#include "core/inspect/plot/figure.h"
#include "core/numerics/apply/apply.h"

namespace posenc::plot {

// How the embeddings of an overlay are encoded.
struct OverlayEncoding {
  Axis columns;  // Of its table.
  double scale = 1;
  std::optional<Rotation> rotation;  // Without one, the table is added.
};

// Embeddings, an encoding and the result, on one colour scale. The subject is
// the embeddings. Each row is an embedding, followed by the encoding's row.
std::unique_ptr<Figure> NewOverlay(Subject subject, OverlayEncoding encoding);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_OVERLAY_H_
