// Compares the ways to stretch RoPE, and plans one.

#ifndef POSENC_CORE_MODELS_EXTEND_ROPE_H_
#define POSENC_CORE_MODELS_EXTEND_ROPE_H_

#include <vector>

#include "absl/status/status.h"
#include "core/models/extend/draft.h"

namespace posenc::models {

// Plans `plan.method()`, or else the recommended one, at `plan.length()`.
absl::Status PlanRope(const std::vector<Part>& parts, Draft& config,
                      v1::PlanExtensionResponse& plan);

// Fails unless the plan's length is more than today's.
absl::Status CheckLonger(const v1::PlanExtensionResponse& plan);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_ROPE_H_
