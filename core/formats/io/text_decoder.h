// Turns the bytes of a text file into UTF-8. The file may be UTF-8, UTF-16 or
// UTF-32, in either byte order, with or without a byte-order mark.
//
// Bytes that are not UTF-16 or UTF-32 are passed on unchecked. So a CSV may
// have a title in Windows-1252, and a parser can name the line of a bad byte.

#ifndef POSENC_CORE_FORMATS_IO_TEXT_DECODER_H_
#define POSENC_CORE_FORMATS_IO_TEXT_DECODER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc {

inline constexpr absl::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

// The text of a whole file, without its byte-order mark.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes);

bool IsUtf8(absl::string_view text);

// Decodes a file piece by piece. A byte-order mark stays in the text.
class TextDecoder {
 public:
  // `start` is the beginning of the file.
  explicit TextDecoder(absl::string_view start);

  bool has_byte_order_mark() const { return has_byte_order_mark_; }

  // Appends `bytes` to `text`, up to the first character that is invalid or cut
  // off. Returns the number of bytes that it used.
  size_t Append(absl::string_view bytes, std::string& text) const {
    return append_(bytes, text);
  }

  // The error for an invalid character at byte `offset` of the file.
  absl::Status InvalidAt(int64_t offset) const;

 private:
  size_t (*append_)(absl::string_view bytes, std::string& text);
  absl::string_view encoding_;
  bool has_byte_order_mark_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_TEXT_DECODER_H_
