// Views of raw bytes.

#ifndef POSENC_CORE_TENSOR_BYTES_H_
#define POSENC_CORE_TENSOR_BYTES_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace posenc {

using ByteSpan = absl::Span<const std::byte>;
using MutableByteSpan = absl::Span<std::byte>;

// The bytes of a contiguous container, such as a std::vector<float>.
template <typename Container>
ByteSpan AsBytes(const Container& values) {
  return {reinterpret_cast<const std::byte*>(values.data()),
          values.size() * sizeof(*values.data())};
}

template <typename Container>
MutableByteSpan AsMutableBytes(Container& values) {
  return {reinterpret_cast<std::byte*>(values.data()),
          values.size() * sizeof(*values.data())};
}

inline absl::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_BYTES_H_
