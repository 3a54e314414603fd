// Answers for one of a model's `encodings`.

#ifndef POSENC_CORE_MODELS_ENCODING_H_
#define POSENC_CORE_MODELS_ENCODING_H_

#include "core/models/model.h"

namespace posenc::models {

// Sets the answer's kind, spec, scales, tensors and summary, and adds its
// notes.
void ResolveEncoding(const Model& model, const Json& encoding);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_ENCODING_H_
