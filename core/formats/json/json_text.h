// JSON files in the encodings that editors and shells save them in.

#ifndef POSENC_CORE_FORMATS_JSON_JSON_TEXT_H_
#define POSENC_CORE_FORMATS_JSON_JSON_TEXT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc {

// Returns `bytes` as UTF-8 with no byte-order mark. They may be UTF-8, UTF-16
// or UTF-32, in either byte order, with or without a mark. UTF-8 is passed on
// unchecked, so that the parser can name the line of a bad byte.
absl::StatusOr<std::string> DecodeJsonText(absl::string_view bytes);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_JSON_JSON_TEXT_H_
