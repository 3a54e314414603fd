// Plans another image size.

#ifndef POSENC_CORE_MODELS_EXTEND_IMAGE_SIZE_H_
#define POSENC_CORE_MODELS_EXTEND_IMAGE_SIZE_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/models/extend/draft.h"

namespace posenc::models {

// `size` is [side] or [height, width].
absl::Status PlanImageSize(absl::Span<const int64_t> size,
                           const std::vector<Part>& parts, Draft& config,
                           v1::PlanExtensionResponse& plan);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_IMAGE_SIZE_H_
