// Says what must change in a model's files for a longer context or another
// image size. docs/reference/extend.md gives the rules.

#ifndef POSENC_CORE_MODELS_EXTEND_PLAN_H_
#define POSENC_CORE_MODELS_EXTEND_PLAN_H_

#include "absl/status/statusor.h"
#include "posenc/v1/extension.pb.h"

namespace posenc {

// Answers `request` as extension.proto describes, but draws no plot.
// Thread-safe.
absl::StatusOr<v1::PlanExtensionResponse> PlanExtension(
    const v1::PlanExtensionRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_EXTEND_PLAN_H_
