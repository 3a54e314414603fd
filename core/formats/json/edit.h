// Changes one key of a JSON file, and leaves the rest of its text as it is.

#ifndef POSENC_CORE_FORMATS_JSON_EDIT_H_
#define POSENC_CORE_FORMATS_JSON_EDIT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc {

// Sets the member at `key`, a path such as "rope_scaling.factor", to the JSON
// text `value`. An empty `value` removes it. A new member goes last, and an
// object on the way that is missing or null is made. `text` is UTF-8 that
// ParseJson() takes.
absl::StatusOr<std::string> EditJson(std::string text, absl::string_view key,
                                     absl::string_view value);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_JSON_EDIT_H_
