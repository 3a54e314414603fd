// Reads the scaling out of a `rope_scaling` or `rope_parameters` object.

#ifndef POSENC_CORE_MODELS_SCALING_H_
#define POSENC_CORE_MODELS_SCALING_H_

#include <string>

#include "absl/strings/string_view.h"
#include "core/models/config.h"
#include "core/models/model.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::models {

// The usual name of the scaling in `block`, such as "default" or "yarn".
// Refuses one that is unknown, or that the model does not take.
std::string ReadScalingType(const Model& model, const Json& encoding,
                            const Key& block);

// Adds the scaling `type` to `spec`, whose widths and base are set. `partial`
// is the config's `partial_rotary_factor`.
void ReadScaling(const Model& model, const Json& encoding, const Key& block,
                 absl::string_view type, double partial, v1::RotarySpec& spec);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_SCALING_H_
