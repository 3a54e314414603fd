#include "core/formats/json/parse.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/json/json_text.h"

namespace posenc {
namespace {

using Json = nlohmann::json;

// The values that JSON cannot spell, by their rank among a text's numbers.
using NonFiniteNumbers = std::map<int64_t, double>;

// Overwrites each NaN and Infinity in `text` with a zero that is padded to the
// same length, so that errors keep their columns.
NonFiniteNumbers ExtractNonFiniteNumbers(std::string& text) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr std::array<std::pair<absl::string_view, double>, 3> kWords = {
      {{"NaN", std::numeric_limits<double>::quiet_NaN()},
       {"Infinity", kInfinity},
       {"-Infinity", -kInfinity}}};

  NonFiniteNumbers found;
  int64_t numbers = 0;
  for (size_t i = 0; i < text.size();) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\';
      ++i;
      continue;
    }
    const size_t end =
        std::min(text.find_first_of("\"{}[],: \t\r\n", i), text.size());
    const absl::string_view token = absl::string_view(text).substr(i, end - i);
    for (const auto& [word, value] : kWords) {
      if (token != word) continue;
      found[numbers] = value;
      std::fill_n(&text[i], word.size(), ' ');
      text[i] = '0';
    }
    numbers += absl::ascii_isdigit(text[i]) || text[i] == '-';
    i = std::max(end, i + 1);
  }
  return found;
}

// "line 3, column 7" for the character that ends at byte `end`.
std::string Place(absl::string_view text, size_t end) {
  int64_t line = 1;
  int64_t column = 1;
  for (size_t i = 0; i + 1 < end && i < text.size(); ++i) {
    if (text[i] == '\n' ||
        (text[i] == '\r' && !absl::StartsWith(text.substr(i), "\r\n"))) {
      ++line;
      column = 1;
    } else if ((text[i] & 0xC0) != 0x80) {
      ++column;
    }
  }
  return absl::StrCat("line ", line, ", column ", column);
}

// Why parsing stopped after `read`: a common slip, or else the library's
// explanation `what`, without its codes and its echo of the input.
std::string Reason(absl::string_view read, absl::string_view what) {
  if (absl::StrContains(what, "invalid literal")) {
    if (absl::EndsWith(read, "/") || absl::EndsWith(read, "#")) {
      return "JSON has no comments; remove it";
    }
    if (absl::EndsWith(read, "`")) return "a Markdown fence; remove it";
  }
  if (absl::StrContains(what, "unexpected") &&
      (absl::ConsumeSuffix(&read, "}") || absl::ConsumeSuffix(&read, "]")) &&
      absl::EndsWith(absl::StripTrailingAsciiWhitespace(read), ",")) {
    return "a comma comes before this closing bracket; remove the comma";
  }
  if (absl::StrContains(what.substr(0, 40), "out_of_range")) {
    return "a number is too large";
  }
  if (const size_t dash = what.find(" - "); dash != what.npos) {
    what.remove_prefix(dash + 3);
  }
  return Printable(what.substr(0, what.find("; last read")));
}

// Builds a value from the parser's events.
class Builder : public nlohmann::json_sax<Json> {
 public:
  Builder(absl::string_view text, NonFiniteNumbers non_finite)
      : text_(text), non_finite_(std::move(non_finite)) {}

  absl::StatusOr<Json> Build() && {
    if (!Json::sax_parse(text_.begin(), text_.end(), this)) return status_;
    return std::move(open_.front().value.front());
  }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return AddNumber(value); }
  bool number_unsigned(uint64_t value) override { return AddNumber(value); }
  bool number_float(double value, const std::string& /*text*/) override {
    return AddNumber(value);
  }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Json::object()); }
  bool start_array(size_t /*size*/) override { return Open(Json::array()); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& name) override {
    open_.back().key = std::move(name);
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    status_ =
        InvalidArgument("the JSON is broken at ", Place(text_, position), ": ",
                        Reason(text_.substr(0, position), error.what()));
    return false;
  }

 private:
  struct Container {
    Json value;
    std::string key;  // Of the member being read.
  };

  bool Open(Json container) {
    if (open_.size() > kMaxJsonDepth) {
      status_ = InvalidArgument("the JSON nests deeper than the limit of ",
                                kMaxJsonDepth, " levels");
      return false;
    }
    open_.push_back({std::move(container)});
    return true;
  }

  bool Close() {
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return Add(std::move(value));
  }

  bool AddNumber(Json number) {
    const auto found = non_finite_.find(numbers_++);
    if (found != non_finite_.end()) number = found->second;
    return Add(std::move(number));
  }

  bool Add(Json value) {
    auto& [container, name] = open_.back();
    if (container.is_array()) {
      container.push_back(std::move(value));
    } else if (!container.contains(name)) {
      container[name] = std::move(value);
    } else if (container[name] != value) {
      container[name] = Json::binary({});  // No JSON text gives this type.
    }
    return true;
  }

  absl::string_view text_;
  NonFiniteNumbers non_finite_;
  int64_t numbers_ = 0;
  // The unfinished containers, outermost first, inside one for the result.
  std::vector<Container> open_ = {{Json::array()}};
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Json> ParseJson(absl::string_view bytes, int64_t max_bytes) {
  if (std::ssize(bytes) > max_bytes) {
    return InvalidArgument("the JSON has ", bytes.size(),
                           " bytes, over the limit of ",
                           FormatBytes(max_bytes));
  }
  POSENC_ASSIGN_OR_RETURN(std::string text, DecodeJsonText(bytes));
  if (absl::StripAsciiWhitespace(text).empty()) {
    return InvalidArgument("the JSON is empty");
  }
  // The library takes a zero byte for the end, and would drop what follows it.
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    return InvalidArgument("the JSON is broken at ", Place(text, zero + 1),
                           ": a zero byte, which no text file has");
  }
  NonFiniteNumbers non_finite = ExtractNonFiniteNumbers(text);
  return Builder(text, std::move(non_finite)).Build();
}

bool IsConflictingDuplicate(const Json& value) { return value.is_binary(); }

}  // namespace posenc
