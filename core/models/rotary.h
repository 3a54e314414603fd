// Reads a RoPE spec from a config.

#ifndef POSENC_CORE_MODELS_ROTARY_H_
#define POSENC_CORE_MODELS_ROTARY_H_

#include "core/models/model.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::models {

// Fills in the `rotary` template of `encoding`. If that has `rope` rules, the
// base and the scaling come from transformers' `rope_parameters`.
v1::RotarySpec ResolveRotary(Model model, const Json& encoding);

// What the scaling of `spec` multiplies the model's softmax scale by.
double SoftmaxFactor(const Json& encoding, const v1::RotarySpec& spec);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_ROTARY_H_
