// Reads the metadata of llama.cpp's GGUF files, versions 2 and 3.

#ifndef POSENC_CORE_FORMATS_GGUF_H_
#define POSENC_CORE_FORMATS_GGUF_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/formats/io/file.h"
#include "nlohmann/json.hpp"

namespace posenc {

// The keys of one file as an object, without the tokenizer's. A long value
// is "...". Each tensor whose name begins with "rope_" is a list under that
// name. No other tensor is read, however large the file.
absl::StatusOr<nlohmann::json> ReadGgufMetadata(const File& file);

// The same for a whole model. If it is split, `path` may be any of its files.
absl::StatusOr<nlohmann::json> ReadGgufModel(const std::string& path);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_GGUF_H_
