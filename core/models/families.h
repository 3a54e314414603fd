// One resolver for each kind of row in the table of models. Each writes the
// spec and the softmax scale into the part's answer, or refuses it.

#ifndef POSENC_CORE_MODELS_FAMILIES_H_
#define POSENC_CORE_MODELS_FAMILIES_H_

#include "core/models/model.h"
#include "core/models/part.h"

namespace posenc::models {

void Resolve(const Part& part, const Rotary& rotary);
void Resolve(const Part& part, const Sinusoidal& sinusoidal);
void Resolve(const Part& part, const MaeGrid& grid);
void Resolve(const Part& part, const DetrGrid& grid);
void Resolve(const Part& part, const Alibi& alibi);
void Resolve(const Part& part, const T5Buckets& buckets);
void Resolve(const Part& part, const Learned& learned);
void Resolve(const Part& part, const Inexpressible& inexpressible);

// Refuses, because a part cannot itself have parts.
void Resolve(const Part& part, const Composite& composite);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_FAMILIES_H_
