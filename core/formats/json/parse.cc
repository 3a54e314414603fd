#include "core/formats/json/parse.h"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/text_decoder.h"
#include "rapidjson/error/en.h"
#include "rapidjson/memorystream.h"
#include "rapidjson/reader.h"

namespace posenc {
namespace {

using Json = nlohmann::json;

// Builds an nlohmann::json from the events of RapidJSON's parser.
class JsonBuilder
    : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonBuilder> {
 public:
  Json TakeResult() { return std::move(open_.front().value.front()); }

  // Why this stopped the parser, or "".
  const std::string& error() const { return error_; }

  bool Null() { return Add(nullptr); }
  bool Bool(bool value) { return Add(value); }
  bool StartObject() { return Open(Json::object()); }
  bool StartArray() { return Open(Json::array()); }
  bool EndObject(size_t /*size*/) { return Close(); }
  bool EndArray(size_t /*size*/) { return Close(); }

  // RapidJSON's own conversion does not always give the nearest double.
  bool RawNumber(const char* data, size_t size, bool /*copy*/) {
    const absl::string_view text(data, size);
    if (uint64_t value = 0; absl::SimpleAtoi(text, &value)) return Add(value);
    if (int64_t value = 0; absl::SimpleAtoi(text, &value)) return Add(value);
    double value = 0;
    if (!absl::SimpleAtod(text, &value)) return Fail("invalid value");
    if (std::isinf(value) && absl::ascii_isdigit(text.back())) {
      return Fail("a number is too large");
    }
    return Add(value);
  }

  bool String(const char* data, size_t size, bool /*copy*/) {
    return CheckUtf8({data, size}) && Add(std::string(data, size));
  }

  bool Key(const char* data, size_t size, bool /*copy*/) {
    open_.back().key.assign(data, size);
    return CheckUtf8({data, size});
  }

 private:
  struct Container {
    Json value;
    std::string key;  // Of the member being read.
  };

  bool Fail(std::string error) {
    error_ = std::move(error);
    return false;
  }

  // This also covers escapes such as \udc00, which RapidJSON 1.1 lets through.
  bool CheckUtf8(absl::string_view text) {
    return IsUtf8(text) || Fail("a string is not valid UTF-8");
  }

  bool Open(Json container) {
    if (open_.size() > kMaxJsonDepth) {
      return Fail(absl::StrCat("it nests deeper than the limit of ",
                               kMaxJsonDepth, " levels"));
    }
    open_.push_back({std::move(container)});
    return true;
  }

  bool Close() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return Add(std::move(value));
  }

  bool Add(Json value) {
    auto& [container, key] = open_.back();
    if (container.is_array()) {
      container.push_back(std::move(value));
    } else if (!container.contains(key)) {
      container[key] = std::move(value);
    } else if (container[key] != value) {
      container[key] = Json::binary({});  // No JSON text gives this type.
    }
    return true;
  }

  // The unfinished containers, outermost first, inside one for the result.
  std::vector<Container> open_ = {{Json::array()}};
  std::string error_;
};

absl::Status BrokenAt(absl::string_view text, size_t offset,
                      absl::string_view reason) {
  int64_t line = 1;
  int64_t column = 1;
  for (size_t i = 0; i < offset; ++i) {
    if (text[i] == '\n' ||
        (text[i] == '\r' && !absl::StartsWith(text.substr(i), "\r\n"))) {
      ++line;
      column = 1;
    } else if ((text[i] & 0xC0) != 0x80) {  // The first byte of a character.
      ++column;
    }
  }
  return InvalidArgument("the JSON is broken at line ", line, ", column ",
                         column, ": ", reason);
}

// Names a common mistake, or else gives the parser's own explanation.
std::string ExplainSyntaxError(absl::string_view text,
                               const rapidjson::ParseResult& result) {
  if (result.Offset() >= text.size()) return "unexpected end of input";
  const char found = text[result.Offset()];
  if (found == '/' || found == '#') return "JSON has no comments; remove it";
  if (found == '`') return "this is a Markdown fence; remove it";
  const absl::string_view before =
      absl::StripTrailingAsciiWhitespace(text.substr(0, result.Offset()));
  if ((found == '}' || found == ']') && absl::EndsWith(before, ",")) {
    return "a comma comes before this closing bracket; remove the comma";
  }
  if (result.Code() == rapidjson::kParseErrorNumberTooBig) {
    return "a number is too large";
  }
  return absl::AsciiStrToLower(
      absl::StripSuffix(rapidjson::GetParseError_En(result.Code()), "."));
}

}  // namespace

absl::StatusOr<Json> ParseJson(absl::string_view bytes, int64_t max_bytes) {
  if (std::ssize(bytes) > max_bytes) {
    return InvalidArgument("the JSON has ", bytes.size(),
                           " bytes, over the limit of ",
                           FormatBytes(max_bytes));
  }
  POSENC_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  if (absl::StripAsciiWhitespace(text).empty()) {
    return InvalidArgument("the JSON is empty");
  }
  // The parser takes a zero byte for the end, and would drop what follows it.
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    return BrokenAt(text, zero, "a text file cannot contain a zero byte");
  }
  constexpr unsigned kFlags =
      rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::MemoryStream in(text.data(), text.size());
  JsonBuilder builder;
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<kFlags>(in, builder);
  if (!result.IsError()) return builder.TakeResult();
  return BrokenAt(text, result.Offset(),
                  builder.error().empty() ? ExplainSyntaxError(text, result)
                                          : builder.error());
}

bool IsConflictingDuplicate(const Json& value) { return value.is_binary(); }

}  // namespace posenc
