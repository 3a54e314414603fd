#include "core/formats/csv/number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace posenc {
namespace {

// "%f" prints 316 characters for the largest float64.
constexpr size_t kMaxNumberBytes = 400;
constexpr int kMaxExponent = 9999;

// What std::from_chars takes for a decimal comma or Fortran's exponent.
char ToStandardSyntax(char c) {
  if (c == ',') return '.';
  return c == 'E' || c == 'd' || c == 'D' ? 'e' : c;
}

std::optional<PrintedNumber> ParseWord(absl::string_view text) {
  if (absl::EqualsIgnoreCase(text, "na")) {
    return {{std::numeric_limits<double>::quiet_NaN()}};
  }
  if (absl::EqualsIgnoreCase(text, "true")) return {{1}};
  if (absl::EqualsIgnoreCase(text, "false")) return {{0}};
  return std::nullopt;
}

// Sets `digits` and `trailing_zeros` from a significand such as "0.01230".
void CountDigits(absl::string_view significand, PrintedNumber& number) {
  for (const char c : significand) {
    if (c == '.' || (c == '0' && number.digits == 0)) continue;
    ++number.digits;
    number.trailing_zeros = c == '0' ? number.trailing_zeros + 1 : 0;
  }
}

std::optional<PrintedNumber> ParseUnsigned(absl::string_view text) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  std::array<char, kMaxNumberBytes> buffer;
  std::transform(text.begin(), text.end(), buffer.begin(), ToStandardSyntax);
  const absl::string_view standard(buffer.data(), text.size());
  PrintedNumber number;
  const auto [end, error] =
      std::from_chars(buffer.data(), buffer.data() + text.size(), number.value);
  if (end != buffer.data() + text.size()) return ParseWord(text);
  if (!std::isfinite(number.value)) return number;

  const absl::string_view significand = standard.substr(0, standard.find('e'));
  const bool has_exponent = significand.size() < text.size();
  int exponent = 0;
  if (has_exponent &&
      (!absl::SimpleAtoi(text.substr(significand.size() + 1), &exponent) ||
       exponent < -kMaxExponent || exponent > kMaxExponent)) {
    return std::nullopt;
  }
  int decimals = 0;
  if (const size_t mark = significand.find('.'); mark != significand.npos) {
    decimals = significand.size() - mark - 1;
    // NumPy prints "1.", but a comma at either end is a misplaced separator.
    if (text[mark] == ',' && (mark == 0 || decimals == 0)) return std::nullopt;
    number.decimal_mark = text[mark];
    number.may_be_grouped = decimals == 3 && !has_exponent && mark >= 1 &&
                            mark <= 3 && text.front() != '0';
  }
  number.is_integer = number.decimal_mark == 0 && !has_exponent;
  number.last_place = exponent - decimals;
  CountDigits(significand, number);

  if (error == std::errc()) return number;
  if (number.last_place + number.digits > 0) return std::nullopt;  // Overflow.
  return PrintedNumber{.decimal_mark = number.decimal_mark};
}

}  // namespace

std::optional<PrintedNumber> ParseNumber(absl::string_view text) {
  if (text.size() > kMaxNumberBytes) return std::nullopt;
  std::string ascii;
  if (absl::StrContains(text, '\xE2')) {  // The first byte of all three.
    text = ascii = absl::StrReplaceAll(
        text, {{"\u2212", "-"}, {"\u2013", "-"}, {"\u221E", "inf"}});
  }
  const bool negative =
      !absl::ConsumePrefix(&text, "+") && absl::ConsumePrefix(&text, "-");
  std::optional<PrintedNumber> number = ParseUnsigned(text);
  if (number && negative) number->value = -number->value;
  return number;
}

}  // namespace posenc
