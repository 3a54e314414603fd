// Reads a tensor's data from a file, whatever header came before it.

#ifndef POSENC_CORE_FORMATS_STORED_TENSOR_H_
#define POSENC_CORE_FORMATS_STORED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/formats/io/file.h"
#include "core/tensor/stream.h"

namespace posenc {

// An element type that can be read from a file.
struct StoredType {
  absl::string_view name;              // "uint8"
  absl::string_view npy_code;          // "u1", or empty if NumPy has none.
  absl::string_view safetensors_code;  // "U8"
  int64_t size;
  v1::Dtype read_as;
};

// The type whose `field` is `value`, if there is one.
std::optional<StoredType> FindStoredType(absl::string_view StoredType::*field,
                                         absl::string_view value);

// Where and how a file holds a tensor.
struct StoredTensor {
  StoredType type;
  std::vector<int64_t> shape;
  int64_t offset = 0;
  bool big_endian = false;
  bool column_major = false;
};

// A source that converts the byte order, the axis order and the type as it
// reads. The tensor must lie within `file`, and have a ByteSize() once read.
std::unique_ptr<TensorSource> OpenStoredTensor(std::shared_ptr<const File> file,
                                               const StoredTensor& tensor);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_STORED_TENSOR_H_
