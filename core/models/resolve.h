// From a model's config to the encoding that the model uses.

#ifndef POSENC_CORE_MODELS_RESOLVE_H_
#define POSENC_CORE_MODELS_RESOLVE_H_

#include "absl/status/statusor.h"
#include "core/models/config.h"
#include "core/models/layers.h"
#include "posenc/v1/model.pb.h"

namespace posenc {

// Answers `request` as model.proto describes. Thread-safe.
absl::StatusOr<v1::ResolveModelResponse> ResolveModel(
    const v1::ResolveModelRequest& request);

namespace models {

// The same for a parsed config. It also says where the answer comes from.
struct Resolved : Source {
  v1::ResolveModelResponse model;
};
absl::StatusOr<Resolved> Resolve(const Json& config, const Choice& choice);

}  // namespace models
}  // namespace posenc

#endif  // POSENC_CORE_MODELS_RESOLVE_H_
