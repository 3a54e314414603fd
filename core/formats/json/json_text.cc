#include "core/formats/json/json_text.h"

#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace posenc {
namespace {

struct TextEncoding {
  size_t unit_bytes = 1;
  bool big_endian = false;
};

// JSON starts with an ASCII character, so without a mark the zero bytes around
// that character tell the encoding.
TextEncoding DetectEncoding(absl::string_view bytes) {
  const auto zero = [&](size_t i) { return i < bytes.size() && bytes[i] == 0; };
  if (zero(0) && zero(1)) return {4, true};
  if (zero(0) || absl::StartsWith(bytes, "\xFE\xFF")) return {2, true};
  if (zero(1) || absl::StartsWith(bytes, "\xFF\xFE")) {
    return {zero(2) && zero(3) ? 4U : 2U, false};
  }
  return {};
}

void AppendUtf8(uint32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int continuations = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = 0xFF80 >> continuations;
  text += static_cast<char>(lead | code >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
}

absl::StatusOr<std::string> Transcode(absl::string_view bytes,
                                      TextEncoding encoding) {
  const size_t width = encoding.unit_bytes;
  constexpr uint32_t kNoUnit = 0xFFFFFFFF;
  const auto unit_at = [&](size_t offset) {
    if (offset + width > bytes.size()) return kNoUnit;
    uint32_t unit = 0;
    for (size_t i = 0; i < width; ++i) {
      const size_t byte = offset + (encoding.big_endian ? i : width - 1 - i);
      unit = unit << 8 | static_cast<unsigned char>(bytes[byte]);
    }
    return unit;
  };

  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += width) {
    uint32_t code = unit_at(offset);
    if (width == 2 && (code & ~0x3FF) == 0xD800 &&
        (unit_at(offset + 2) & ~0x3FF) == 0xDC00) {
      offset += 2;
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit_at(offset) & 0x3FF);
    }
    if (code > 0x10FFFF || (code & ~0x7FF) == 0xD800) {
      return InvalidArgument("the text starts like UTF-", 8 * width,
                             " but is broken at byte ", offset,
                             "; save it as UTF-8");
    }
    AppendUtf8(code, text);
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> DecodeJsonText(absl::string_view bytes) {
  const TextEncoding encoding = DetectEncoding(bytes);
  std::string transcoded;
  if (encoding.unit_bytes > 1) {
    POSENC_ASSIGN_OR_RETURN(transcoded, Transcode(bytes, encoding));
    bytes = transcoded;
  }
  // A tool that keeps the mark as text and adds its own leaves two.
  while (absl::ConsumePrefix(&bytes, "\xEF\xBB\xBF")) {
  }
  return std::string{bytes};
}

}  // namespace posenc
