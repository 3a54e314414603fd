#include "core/inspect/diagnose/common/round_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace posenc::diagnose {
namespace {

constexpr int kMostDigits = 12;

std::string Print(double value, std::chars_format format, int digits) {
  std::array<char, 48> text;
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, format, digits).ptr};
}

double ToDigits(double value, int digits) {
  const std::string text = Print(value, std::chars_format::general, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

std::vector<double> RoundNumbers(Estimate estimate, double leeway) {
  std::vector<double> numbers;
  if (!std::isfinite(estimate.value)) return numbers;
  const double reach =
      std::max(estimate.error, leeway * std::abs(estimate.value));
  for (int digits = 1; digits <= kMostDigits; ++digits) {
    const double number = ToDigits(estimate.value, digits);
    const double distance = std::abs(number - estimate.value);
    if (distance > reach && digits < kMostDigits) continue;
    if (numbers.empty() || numbers.back() != number) numbers.push_back(number);
    if (distance <= estimate.error / 64) break;
  }
  return numbers;
}

int DigitsOf(double value) {
  int digits = 1;
  while (digits < kMostDigits && ToDigits(value, digits) != value) ++digits;
  return digits;
}

std::string Show(double value, int digits) {
  if (value == 0) return "0";
  if (value == std::floor(value) && std::abs(value) < 1e16) {
    return Print(value, std::chars_format::fixed, 0);
  }
  return Print(value, std::chars_format::general, digits);
}

}  // namespace posenc::diagnose
