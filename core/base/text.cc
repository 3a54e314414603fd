#include "core/base/text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cwchar>
#include <locale>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace posenc {
namespace {

// The length of the valid, printable UTF-8 character that starts `text`, or 0.
size_t PrintableLength(absl::string_view text) {
  if (absl::ascii_isprint(text.front())) return 1;
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* const begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = begin;
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* code_end = nullptr;
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, begin, begin + text.size(), end, &code, &code + 1, code_end);
  const bool is_control = code < 0xA0;
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool is_noncharacter = code == 0xFFFE || code == 0xFFFF;
  return is_control || is_surrogate || is_noncharacter ? 0 : end - begin;
}

}  // namespace

std::string FormatReal(double value) {
  if (std::isnan(value)) return "nan";
  // Left to itself, to_chars writes 500000 as 5e+05.
  const bool plain =
      value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  std::array<char, 40> text;
  const auto result = std::to_chars(
      text.begin(), text.end(), value,
      plain ? std::chars_format::fixed : std::chars_format::scientific);
  return {text.begin(), result.ptr};
}

std::string FormatBytes(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; size >= 1024; size /= 1024) ++unit;
  return absl::StrFormat("%.*g %s", size < 999.5 ? 3 : 4, size, kUnits[unit]);
}

absl::StatusOr<int64_t> ParseBytes(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = absl::StripAsciiWhitespace(lower);
  absl::ConsumeSuffix(&number, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const int power =
      number.empty()
          ? 0
          : static_cast<int>(absl::string_view("kmgt").find(number.back()) + 1);
  if (power > 0) number.remove_suffix(1);

  double size = 0;
  if ((power > 0 || !binary) && absl::SimpleAtod(number, &size)) {
    size *= std::pow(binary ? 1024 : 1000, power);
    if (size >= 0 && size < 0x1p63) return static_cast<int64_t>(size);
  }
  return InvalidArgument(Quote(text),
                         " is not a size; write one like 256MiB or 1GiB");
}

std::string FormatNumbers(absl::Span<const int> numbers) {
  std::string text;
  for (size_t first = 0, end = 1; first < numbers.size(); first = end++) {
    while (end < numbers.size() && numbers[end] == numbers[end - 1] + 1) ++end;
    absl::StrAppend(&text, first == 0 ? "" : ", ", numbers[first]);
    if (end > first + 1) absl::StrAppend(&text, "-", numbers[end - 1]);
  }
  return text;
}

std::string Printable(absl::string_view text) {
  std::string printable;
  while (!text.empty()) {
    if (const size_t length = PrintableLength(text); length > 0) {
      printable.append(text.data(), length);
      text.remove_prefix(length);
    } else {
      absl::StrAppendFormat(&printable, "\\x%02x",
                            static_cast<unsigned char>(text[0]));
      text.remove_prefix(1);
    }
  }
  return printable;
}

std::string Quote(absl::string_view text) {
  // A status travels in gRPC metadata, which may not pass 8 KB.
  constexpr size_t kMaxLength = 300;
  return absl::StrCat("\"", Printable(text.substr(0, kMaxLength)),
                      text.size() > kMaxLength ? "...\"" : "\"");
}

}  // namespace posenc
