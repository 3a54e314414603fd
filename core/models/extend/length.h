// Plans a longer context.

#ifndef POSENC_CORE_MODELS_EXTEND_LENGTH_H_
#define POSENC_CORE_MODELS_EXTEND_LENGTH_H_

#include <vector>

#include "absl/status/status.h"
#include "core/models/extend/draft.h"

namespace posenc::models {

absl::Status PlanLength(int64_t length, std::vector<Part> parts, Draft& config,
                        v1::PlanExtensionResponse& plan);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_LENGTH_H_
