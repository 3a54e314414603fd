// The flags that give a plan's RoPE in inference servers, with no new folder.

#ifndef POSENC_CORE_MODELS_EXTEND_SERVER_FLAGS_H_
#define POSENC_CORE_MODELS_EXTEND_SERVER_FLAGS_H_

#include "core/models/extend/draft.h"

namespace posenc::models {

// Sets the plan's `vllm` and `llama_cpp`. `spec` is what `part` will have.
void SetServerFlags(const Part& part, const v1::RotarySpec& spec,
                    v1::PlanExtensionResponse& plan);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_SERVER_FLAGS_H_
