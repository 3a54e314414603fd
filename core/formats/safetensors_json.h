#ifndef POSENC_CORE_FORMATS_SAFETENSORS_JSON_H_
#define POSENC_CORE_FORMATS_SAFETENSORS_JSON_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/formats/safetensors_header.h"

namespace posenc {

// The first step of ParseSafetensorsHeader(): adds the entries and metadata in
// `json` to `header`. Checks their syntax and types, but not their sizes.
absl::Status ReadSafetensorsJson(absl::string_view json,
                                 SafetensorsHeader& header);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_SAFETENSORS_JSON_H_
