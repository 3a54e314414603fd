#ifndef POSENC_CORE_INSPECT_PLOT_ERROR_MAP_H_
#define POSENC_CORE_INSPECT_PLOT_ERROR_MAP_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/inspect/plot/figure.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::plot {

// Fails unless `diagnosis` has an error map whose sizes add up.
absl::Status CheckErrorMap(const v1::Diagnosis& diagnosis);

// The error map of a checked diagnosis, on a logarithmic scale. It needs no
// AddRow(). The subject's axes only provide the labels.
std::unique_ptr<Figure> NewErrorMap(Subject subject,
                                    const v1::Diagnosis& diagnosis);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_ERROR_MAP_H_
