#include "core/formats/io/text_decoder.h"

#include <array>
#include <tuple>
#include <utility>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "rapidjson/encodedstream.h"
#include "rapidjson/encodings.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/stringbuffer.h"

namespace posenc {
namespace {

// Bytes as the stream of code units that RapidJSON's decoders take.
template <typename Encoding>
struct CodeUnits {
  using Ch = typename Encoding::Ch;
  Ch Take() { return Encoding::Take(bytes); }

  rapidjson::MemoryStream bytes;
};

template <typename Encoding>
size_t AppendFrom(absl::string_view bytes, std::string& text) {
  using ToUtf8 = rapidjson::Transcoder<Encoding, rapidjson::UTF8<>>;
  const size_t size =
      bytes.size() - bytes.size() % sizeof(typename Encoding::Ch);
  CodeUnits<Encoding> in{{bytes.data(), size}};
  rapidjson::StringBuffer out;
  size_t used = 0;
  while (used < size && ToUtf8::Transcode(in, out)) used = in.bytes.Tell();
  const size_t length = out.GetSize();
  text.append(out.GetString(), length);
  return used;
}

size_t AppendUnchanged(absl::string_view bytes, std::string& text) {
  text.append(bytes.data(), bytes.size());
  return bytes.size();
}

// In the order of rapidjson::UTFType.
constexpr std::array kEncodings = {
    std::pair{"UTF-8", &AppendUnchanged},
    std::pair{"UTF-16", &AppendFrom<rapidjson::UTF16LE<char16_t>>},
    std::pair{"UTF-16", &AppendFrom<rapidjson::UTF16BE<char16_t>>},
    std::pair{"UTF-32", &AppendFrom<rapidjson::UTF32LE<char32_t>>},
    std::pair{"UTF-32", &AppendFrom<rapidjson::UTF32BE<char32_t>>},
};

}  // namespace

TextDecoder::TextDecoder(absl::string_view start) {
  rapidjson::MemoryStream bytes(start.data(), start.size());
  const rapidjson::AutoUTFInputStream<char32_t, rapidjson::MemoryStream> in(
      bytes);
  std::tie(encoding_, append_) = kEncodings[in.GetType()];
  has_byte_order_mark_ = in.HasBOM();
}

absl::Status TextDecoder::InvalidAt(int64_t offset) const {
  return InvalidArgument("the text starts as ", encoding_, ", but byte ",
                         offset, " is not valid ", encoding_,
                         "; save it as UTF-8");
}

absl::StatusOr<std::string> DecodeText(absl::string_view bytes) {
  const TextDecoder decoder(bytes);
  std::string text;
  const size_t used = decoder.Append(bytes, text);
  if (used < bytes.size()) return decoder.InvalidAt(used);
  // A tool that keeps the mark as text and adds its own leaves two.
  absl::string_view rest = text;
  while (absl::ConsumePrefix(&rest, kUtf8ByteOrderMark)) {
  }
  text.erase(0, text.size() - rest.size());
  return text;
}

bool IsUtf8(absl::string_view text) {
  rapidjson::MemoryStream in(text.data(), text.size());
  for (unsigned code = 0; in.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Decode(in, &code)) return false;
  }
  return true;
}

}  // namespace posenc
