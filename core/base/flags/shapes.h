#ifndef POSENC_CORE_BASE_FLAGS_SHAPES_H_
#define POSENC_CORE_BASE_FLAGS_SHAPES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace posenc {

// Reads the shape of a grid or a figure, such as "14x14".
absl::StatusOr<std::vector<int64_t>> ParseShape(const std::string& text);

// Reads the shape of a file: "50x64", or as programs print it, "(50, 64)" or
// "[50 64]". One length may be -1, as in NumPy's reshape.
absl::StatusOr<std::vector<int64_t>> ParseFileShape(const std::string& text);

}  // namespace posenc

#endif  // POSENC_CORE_BASE_FLAGS_SHAPES_H_
