// Finds scaling settings that a library takes, but that contradict each other.

#ifndef POSENC_CORE_MODELS_WARNINGS_H_
#define POSENC_CORE_MODELS_WARNINGS_H_

#include "posenc/v1/model.pb.h"

namespace posenc::models {

// Fills in the `warnings` of an answer for a config of any format.
void WarnOfInconsistentScaling(v1::ResolveModelResponse& model);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_WARNINGS_H_
