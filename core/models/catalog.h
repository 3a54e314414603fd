// The catalog of models: catalog.json, which `./dev catalog` generates and the
// build compiles in. docs/internals/catalog.md describes its fields.

#ifndef POSENC_CORE_MODELS_CATALOG_H_
#define POSENC_CORE_MODELS_CATALOG_H_

#include <string>

#include "absl/strings/string_view.h"
#include "core/models/formula.h"
#include "posenc/v1/model.pb.h"

namespace posenc::models {

// The entry of a model, or null.
const Json* FindEntry(v1::ConfigFormat format, absl::string_view name);

// A field of an object of the catalog. A missing one is null.
const Json& Field(const Json& object, absl::string_view name);

// The text of a field. A missing one is empty.
std::string TextField(const Json& object, absl::string_view name);

// Whether a list of the catalog has this text.
bool Lists(const Json& list, absl::string_view text);

// Whether transformers has this name for an entry of `layer_types`.
bool IsLayerType(absl::string_view name);

// The `kind` of an encoding or a tensor.
v1::EncodingKind KindOf(const Json& object);

v1::ListModelsResponse ListCatalog();

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_CATALOG_H_
