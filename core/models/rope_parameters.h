// Reads transformers' `rope_parameters`, and the older keys that it replaced.

#ifndef POSENC_CORE_MODELS_ROPE_PARAMETERS_H_
#define POSENC_CORE_MODELS_ROPE_PARAMETERS_H_

#include "core/models/model.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::models {

// Sets the base, the scaling, and rotary_dim unless `spec` has it already. For
// M-RoPE it also defines the model's `sections`.
void ReadRopeParameters(Model& model, const Json& encoding,
                        v1::RotarySpec& spec);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_ROPE_PARAMETERS_H_
