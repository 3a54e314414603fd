#ifndef POSENC_CORE_INSPECT_PLOT_SIMILARITY_H_
#define POSENC_CORE_INSPECT_PLOT_SIMILARITY_H_

#include <memory>

#include "core/inspect/plot/figure.h"

namespace posenc::plot {

// The cosine similarity of every two rows.
std::unique_ptr<Figure> NewSimilarity(Subject subject);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_SIMILARITY_H_
