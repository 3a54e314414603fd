// Chooses among the layers of one model.

#ifndef POSENC_CORE_MODELS_LAYERS_H_
#define POSENC_CORE_MODELS_LAYERS_H_

#include <optional>
#include <string>

#include "core/models/model.h"

namespace posenc::models {

// What a request asks of a model. model.proto describes the fields.
struct Choice {
  std::string layer_type;
  std::optional<int> layer;
  bool describe = false;
};

// Answers for the chosen layers, lists the other choices after any that the
// answer has already, and describes every layer.
void ResolveLayers(const Model& model, const Choice& choice);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_LAYERS_H_
