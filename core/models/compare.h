// Says whether two configs give the same encoding.

#ifndef POSENC_CORE_MODELS_COMPARE_H_
#define POSENC_CORE_MODELS_COMPARE_H_

#include "absl/status/statusor.h"
#include "posenc/v1/model.pb.h"

namespace posenc {

// Answers `request` as model.proto describes. An error begins with "model: " or
// "against: ". Thread-safe.
absl::StatusOr<v1::CompareModelsResponse> CompareModels(
    const v1::CompareModelsRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_COMPARE_H_
