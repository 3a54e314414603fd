#include "core/formats/csv/number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace posenc {
namespace {

// "%f" prints 316 characters for the largest float64.
constexpr size_t kMaxNumberBytes = 400;

// Removes a sign, and returns whether it was a minus.
bool ConsumeSign(absl::string_view& text) {
  if (absl::ConsumePrefix(&text, "+")) return false;
  return absl::ConsumePrefix(&text, "-") ||
         absl::ConsumePrefix(&text, "\u2212") ||
         absl::ConsumePrefix(&text, "\u2013");
}

absl::string_view ConsumeDigits(absl::string_view& text) {
  const size_t count = std::find_if(text.begin(), text.end(),
                                    [](char c) { return c < '0' || c > '9'; }) -
                       text.begin();
  const absl::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

std::optional<PrintedNumber> ParseWord(absl::string_view text) {
  using Limits = std::numeric_limits<double>;
  const auto is = [text](absl::string_view word) {
    return absl::EqualsIgnoreCase(text, word);
  };
  if (is("nan") || is("na") || is("nan(ind)")) return {{Limits::quiet_NaN()}};
  if (is("inf") || is("infinity") || is("\u221E")) {
    return {{Limits::infinity()}};
  }
  if (is("true")) return {{1}};
  if (is("false")) return {{0}};
  return std::nullopt;
}

// The value of `text`, which is empty or like "e-05".
std::optional<int> ParseExponent(absl::string_view text) {
  if (text.empty()) return 0;
  if (!absl::StrContains("eEdD", text.front())) return std::nullopt;
  text.remove_prefix(1);
  const bool negative = ConsumeSign(text);
  const absl::string_view digits = ConsumeDigits(text);
  if (digits.empty() || digits.size() > 4 || !text.empty()) return std::nullopt;
  int exponent = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  return negative ? -exponent : exponent;
}

std::optional<PrintedNumber> ParseMagnitude(absl::string_view text) {
  PrintedNumber number;
  const absl::string_view whole = ConsumeDigits(text);
  if (!text.empty() && (text.front() == '.' || text.front() == ',')) {
    number.decimal_mark = text.front();
    text.remove_prefix(1);
  } else if (whole.empty()) {
    return ParseWord(text);
  }
  const absl::string_view fraction = ConsumeDigits(text);
  const std::optional<int> exponent = ParseExponent(text);
  // NumPy prints "1.", but a comma at either end is a separator gone astray.
  const bool complete = number.decimal_mark == ','
                            ? !whole.empty() && !fraction.empty()
                            : !whole.empty() || !fraction.empty();
  if (!exponent || !complete) return std::nullopt;
  number.is_integer = number.decimal_mark == 0 && text.empty();
  number.may_be_grouped = fraction.size() == 3 && text.empty() &&
                          !whole.empty() && whole.size() <= 3 &&
                          whole.front() != '0';
  number.last_place = *exponent - static_cast<int>(fraction.size());

  // The same number as "1230e-5".
  std::array<char, kMaxNumberBytes + 8> plain;
  char* end = std::copy(whole.begin(), whole.end(), plain.data());
  end = std::copy(fraction.begin(), fraction.end(), end);
  char* const first =
      std::find_if(plain.data(), end, [](char c) { return c != '0'; });
  if (first == end) return number;
  number.digits = static_cast<int>(end - first);
  while (end[-1 - number.trailing_zeros] == '0') ++number.trailing_zeros;
  *end++ = 'e';
  end = std::to_chars(end, plain.data() + plain.size(), number.last_place).ptr;
  if (std::from_chars(first, end, number.value).ec == std::errc()) {
    return number;
  }
  if (number.last_place + number.digits > 0) return std::nullopt;
  return PrintedNumber{.decimal_mark = number.decimal_mark};  // An underflow.
}

}  // namespace

std::optional<PrintedNumber> ParseNumber(absl::string_view text) {
  if (text.size() > kMaxNumberBytes) return std::nullopt;
  const bool negative = ConsumeSign(text);
  std::optional<PrintedNumber> number = ParseMagnitude(text);
  if (number && negative) number->value = -number->value;
  return number;
}

}  // namespace posenc
