// From a model's config to the encoding that the model uses.

#ifndef POSENC_CORE_MODELS_RESOLVE_H_
#define POSENC_CORE_MODELS_RESOLVE_H_

#include "absl/status/statusor.h"
#include "posenc/v1/model.pb.h"

namespace posenc {

// Answers `request` as model.proto describes. Thread-safe.
absl::StatusOr<v1::ResolveModelResponse> ResolveModel(
    const v1::ResolveModelRequest& request);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_RESOLVE_H_
