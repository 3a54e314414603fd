// Tensors whose shape comes from the user: raw little-endian, row-major bytes,
// and any other tensor that is given a new shape.

#ifndef POSENC_CORE_FORMATS_RAW_H_
#define POSENC_CORE_FORMATS_RAW_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formats/file_format.h"
#include "core/formats/input_tensor.h"

namespace posenc {

// The most bytes that a raw file may have, or none if `options` describe none.
std::optional<int64_t> MaxRawBytes(const ReadOptions& options);

// Fails, naming the file, unless its size is just what `options` describe.
absl::StatusOr<std::unique_ptr<TensorSource>> OpenRaw(
    const InputFile& input, const ReadOptions& options);

// The same values with `shape`, in which one length may be -1.
absl::StatusOr<std::unique_ptr<TensorSource>> Reshape(
    std::unique_ptr<TensorSource> source, absl::Span<const int64_t> shape);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_RAW_H_
