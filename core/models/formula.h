// Evaluates the formulas of the catalog, which give a model's settings from the
// keys of its config.
//
// A formula is a Python expression with numbers, 'strings', True, False, None,
// lists, names, indexing, arithmetic, comparisons, `in`, `is None`, `not`,
// `and`, `or` and `A if B else C`. The functions are int, len, prod and log,
// and:
//
//   cells(image, patch)        the patches along the height and the width
//   frequencies(base, pairs)   base ** (-i / pairs) for each pair

#ifndef POSENC_CORE_MODELS_FORMULA_H_
#define POSENC_CORE_MODELS_FORMULA_H_

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "nlohmann/json.hpp"

namespace posenc::models {

using Json = nlohmann::json;

// Gives the value of a name. A null in a config usually means the default, but
// before `or` and `is None` it means None, and `keeps_null` is then true.
using LookUp = absl::FunctionRef<Json(absl::string_view name, bool keeps_null)>;

// `formula` must be well formed. A branch that is not taken looks nothing up.
// An operation that Python would refuse, such as a division by zero, gives
// null, and so does any comparison of null.
Json Evaluate(absl::string_view formula, LookUp look_up);

// Whether Python takes `value` for true.
bool IsTruthy(const Json& value);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_FORMULA_H_
