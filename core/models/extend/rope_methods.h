// Writes each way to stretch RoPE into a config, in the config's own spelling.

#ifndef POSENC_CORE_MODELS_EXTEND_ROPE_METHODS_H_
#define POSENC_CORE_MODELS_EXTEND_ROPE_METHODS_H_

#include <string>

#include "absl/status/status.h"
#include "core/models/extend/draft.h"

namespace posenc::models {

// "yarn". For a scaling of transformers, that is also its `rope_type`.
std::string MethodName(v1::ExtensionMethod method);

// The method that a spec has already.
v1::ExtensionMethod MethodOf(const v1::RotarySpec& spec);

// How far RoPE is stretched.
struct Stretch {
  // From the lengths that a config declares, to `length`.
  static Stretch Of(const Part& part, const Draft& config, int64_t length);

  int64_t original = 0;  // The length before any scaling.
  int64_t current = 0;
  int64_t length = 0;
  double factor = 1;
};

// Scales the layers of `part`. It leaves the config's length to the caller.
absl::Status ApplyMethod(v1::ExtensionMethod method, const Part& part,
                         const Stretch& stretch, Draft& config);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_ROPE_METHODS_H_
