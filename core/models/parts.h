// Looks a model up in the catalog, and descends into the part of a wrapper that
// a request is about.

#ifndef POSENC_CORE_MODELS_PARTS_H_
#define POSENC_CORE_MODELS_PARTS_H_

#include <string>

#include "core/models/config.h"
#include "core/models/layers.h"

namespace posenc::models {

// Answers for a model of this type. A layer type such as "vision" or
// "thinker.audio" chooses a part.
void ResolveType(v1::ConfigFormat format, const std::string& type,
                 const Key& config, const Choice& choice);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_PARTS_H_
