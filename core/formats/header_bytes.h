// What the binary headers have in common.

#ifndef POSENC_CORE_FORMATS_HEADER_BYTES_H_
#define POSENC_CORE_FORMATS_HEADER_BYTES_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "core/base/status.h"

namespace posenc {

// The little-endian number in `bytes`, of which there are at most 8.
inline uint64_t DecodeLength(absl::string_view bytes) {
  uint64_t length = 0;
  for (size_t i = bytes.size(); i-- > 0;) {
    length = length << 8 | static_cast<unsigned char>(bytes[i]);
  }
  return length;
}

inline std::string EncodeLength(uint64_t length, int size) {
  std::string bytes;
  for (; size > 0; --size, length >>= 8) bytes += static_cast<char>(length);
  return bytes;
}

// The error for a file in which `part` takes more bytes than there are.
inline absl::Status Truncated(absl::string_view part, int64_t needed,
                              int64_t present) {
  return InvalidArgument("it is truncated: ", part, " takes ", needed,
                         " bytes, but only ", present,
                         " are there; save or download it again");
}

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_HEADER_BYTES_H_
