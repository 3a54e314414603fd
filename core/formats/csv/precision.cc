#include "core/formats/csv/precision.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

constexpr double kEnoughEvidence = 40;  // A chance of one in 10^12.

double HalfUnit(int place) { return 0.5 * std::pow(10.0, place); }

// The largest relative error of rounding to `dtype`.
double Roundoff(v1::Dtype dtype) {
  switch (dtype) {
    case v1::DTYPE_BFLOAT16:
      return 0x1p-8;
    case v1::DTYPE_FLOAT16:
      return 0x1p-11;
    case v1::DTYPE_FLOAT32:
      return 0x1p-24;
    default:
      return 0x1p-53;
  }
}

// Whether no fewer digits than those of `number` give the same `dtype`. Nine
// pass too: they always give a float32 back, so some printers fall back on
// them.
bool IsShortest(const PrintedNumber& number, double step, v1::Dtype dtype) {
  if (number.digits - number.trailing_zeros == 1 ||
      (dtype == v1::DTYPE_FLOAT32 &&
       number.digits >= std::numeric_limits<float>::max_digits10)) {
    return true;
  }
  for (int i = 0; i <= number.trailing_zeros; ++i) step *= 10;
  const double size = std::abs(number.value);
  const double rounded = RoundToDtype(dtype, size);
  const double below = std::floor(size / step) * step;
  // A tie between two of the dtype's values is not counted as giving either.
  constexpr double kNudge = 0x1p-48;
  return RoundToDtype(dtype, below * (1 - kNudge)) != rounded &&
         RoundToDtype(dtype, (below + step) * (1 + kNudge)) != rounded;
}

int ExponentOf(const PrintedNumber& number) {
  return number.last_place + number.digits - 1;
}

std::string Plural(int count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

void PrecisionEstimator::Candidate::Add(const PrintedNumber& number,
                                        double step) {
  const double size = std::abs(number.value);
  const double distance = std::abs(RoundToDtype(dtype, size) - size);
  if (distance == 0) return;  // Any dtype holds 0.5, so that proves nothing.
  exact = false;
  const double rounding = distance - size * 0x1p-51;  // Less that of parsing.
  fits = rounding <= step / 2;
  shortest = shortest && IsShortest(number, step, dtype);
  if (dtype == v1::DTYPE_FLOAT32) return;  // It needs no proof.
  double& most = rounding_by_exponent[ExponentOf(number)];
  most = std::max(most, rounding);
  if (evidence >= kEnoughEvidence) return;
  const double spacing = size * Roundoff(dtype);  // At least.
  if (spacing >= 2 * step && values_seen.insert(size).second) {
    evidence += std::log2(spacing / step);
  }
}

void PrecisionEstimator::Add(const PrintedNumber& number) {
  if (number.digits == 0) return;
  largest_ = std::max(largest_, std::abs(number.value));
  most_digits_ = std::max(most_digits_, number.digits);
  finest_place_ = std::min(finest_place_, number.last_place);
  coarsest_place_ = std::max(coarsest_place_, number.last_place);
  const int exponent = ExponentOf(number);
  int& finest =
      finest_by_exponent_.try_emplace(exponent, exponent).first->second;
  finest = std::min(finest, number.last_place);

  if (!candidates_.back().fits) return;  // Then none does.
  const double step = 2 * HalfUnit(number.last_place);
  for (Candidate& candidate : candidates_) {
    if (candidate.fits) candidate.Add(number, step);
  }
}

v1::Dtype PrecisionEstimator::SavedDtype() const {
  if (!candidates_.back().fits) return v1::DTYPE_FLOAT64;
  for (const Candidate& candidate : candidates_) {
    if (IsProven(candidate)) return candidate.dtype;
  }
  return v1::DTYPE_FLOAT32;
}

bool PrecisionEstimator::IsProven(const Candidate& candidate) const {
  if (!candidate.fits || candidate.evidence < kEnoughEvidence) return false;
  if (candidate.shortest) return true;
  // A short number among long ones stands for itself with zeros after it.
  const PrintedPrecision digits = PrecisionOfDigits();
  return std::all_of(
      candidate.rounding_by_exponent.begin(),
      candidate.rounding_by_exponent.end(), [&](const auto& entry) {
        const auto& [exponent, rounding] = entry;
        return rounding <=
               digits.absolute + digits.relative * std::pow(10.0, exponent);
      });
}

PrintedPrecision PrecisionEstimator::PrecisionAs(v1::Dtype dtype) const {
  const Candidate& float32 = candidates_.back();
  if (float32.exact) {
    return {.whole_numbers = finest_place_ >= 0, .description = "exact values"};
  }
  PrintedPrecision precision = PrecisionOfDigits();
  // Fewer digits than these would look shortest even if they were cut short.
  const bool is_shortest = float32.shortest && most_digits_ >= 8 &&
                           finest_place_ <= -7 &&
                           finest_place_ != coarsest_place_;
  const bool has_nine_digits =
      precision.significant_digits >= 9 && precision.absolute == 0;
  if (dtype != v1::DTYPE_FLOAT64 && float32.fits &&
      (is_shortest || has_nine_digits)) {
    return {.description = "every digit of a float32"};
  }

  if (DtypeSize(dtype) == 2 && dtype == SavedDtype()) {
    if (candidates_[dtype == v1::DTYPE_BFLOAT16 ? 0 : 1].shortest) {
      return {.description =
                  absl::StrCat("every digit of a ", DtypeName(dtype))};
    }
    // What is read is no further from the text than what was saved.
    precision.absolute *= 2;
    precision.relative *= 2;
    for (auto* digits :
         {&precision.decimal_places, &precision.significant_digits}) {
      if (*digits > 1) --**digits;
    }
    absl::StrAppend(&precision.description, " of a ", DtypeName(dtype));
  } else {
    precision.relative += Roundoff(dtype);
  }
  precision.max_error = precision.absolute + precision.relative * largest_;
  return precision;
}

// Zeros at the end may have been left out, so the longest numbers decide.
PrintedPrecision PrecisionEstimator::PrecisionOfDigits() const {
  int top = 0;  // The highest exponent that shows the most digits.
  int exponents_at_finest = 0;
  for (const auto& [exponent, finest] : finest_by_exponent_) {
    if (exponent - finest + 1 == most_digits_) top = exponent;
    exponents_at_finest += finest == finest_place_;
  }
  const int top_place = finest_by_exponent_.at(top);

  // With fixed decimals, smaller numbers end where the large ones do.
  if (top_place == finest_place_ && finest_place_ < 0 &&
      (exponents_at_finest > 1 || finest_place_ == coarsest_place_)) {
    return {.absolute = HalfUnit(finest_place_),
            .decimal_places = -finest_place_,
            .description = Plural(-finest_place_, "decimal")};
  }
  PrintedPrecision precision = {
      .relative = HalfUnit(1 - most_digits_),
      .significant_digits = most_digits_,
      .description = Plural(most_digits_, "significant digit")};
  // A spreadsheet fits a column's width, so it gives small numbers fewer.
  for (const auto& [exponent, finest] : finest_by_exponent_) {
    if (exponent < top && exponent - finest + 1 < most_digits_) {
      const int places = -std::min({finest, top_place, 0});
      precision.decimal_places =
          std::min(precision.decimal_places.value_or(places), places);
      precision.absolute = HalfUnit(-*precision.decimal_places);
    }
  }
  return precision;
}

}  // namespace posenc
