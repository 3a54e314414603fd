#include "core/formats/csv_precision.h"

#include <algorithm>
#include <charconv>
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

// Whether a printer of the fewest digits that give back a float32 could have
// written `number`. Nine always give it back.
bool IsShortestFloat32(const PrintedNumber& number) {
  const int digits = number.digits - number.trailing_zeros;
  if (digits <= std::numeric_limits<float>::digits10 ||
      digits >= std::numeric_limits<float>::max_digits10) {
    return true;
  }
  std::array<char, 24> text;
  char* const end = std::to_chars(text.data(), text.data() + text.size(),
                                  static_cast<float>(std::abs(number.value)),
                                  std::chars_format::scientific)
                        .ptr;
  const auto with_point = std::find(text.data(), end, 'e') - text.data();
  return digits < with_point;
}

std::string Counted(int count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

void PrecisionSurvey::Candidate::Add(const PrintedNumber& number, double step) {
  const double size = std::abs(number.value);
  const double distance = std::abs(RoundToDtype(dtype, size) - size);
  if (distance == 0) return;  // Any dtype holds 0.5, so that proves nothing.
  exact = false;
  fits = distance <= step / 2 + size * 0x1p-52;
  if (evidence >= kEnoughEvidence) return;
  const double spacing = size * Roundoff(dtype);  // At least.
  if (spacing >= 2 * step && witnesses.insert(size).second) {
    evidence += std::log2(spacing / step);
  }
}

void PrecisionSurvey::Add(const PrintedNumber& number) {
  if (number.digits == 0) return;
  largest_ = std::max(largest_, std::abs(number.value));
  most_digits_ = std::max(most_digits_, number.digits);
  finest_place_ = std::min(finest_place_, number.last_place);
  coarsest_place_ = std::max(coarsest_place_, number.last_place);
  const int decade = number.last_place + number.digits - 1;
  int& finest = finest_by_decade_.try_emplace(decade, decade).first->second;
  finest = std::min(finest, number.last_place);

  if (!candidates_.back().fits) return;  // Then none does.
  const double step = 2 * HalfUnit(number.last_place);
  for (Candidate& candidate : candidates_) {
    if (candidate.fits) candidate.Add(number, step);
  }
  shortest_float32_ = shortest_float32_ && IsShortestFloat32(number);
}

v1::Dtype PrecisionSurvey::SavedDtype() const {
  if (!candidates_.back().fits) return v1::DTYPE_FLOAT64;
  for (const Candidate& candidate : candidates_) {
    if (candidate.fits && candidate.evidence >= kEnoughEvidence) {
      return candidate.dtype;
    }
  }
  return v1::DTYPE_FLOAT32;
}

PrintedPrecision PrecisionSurvey::PrecisionAs(v1::Dtype dtype) const {
  const Candidate& float32 = candidates_.back();
  if (float32.exact) return {.description = "exact values"};
  // Fewer digits than these would look shortest even if they were cut short.
  if (dtype != v1::DTYPE_FLOAT64 && float32.fits && shortest_float32_ &&
      most_digits_ >= 8 && finest_place_ <= -7 &&
      finest_place_ != coarsest_place_) {
    return {.description = "every digit of a float32"};
  }

  PrintedPrecision precision = PrecisionOfDigits();
  if (DtypeSize(dtype) == 2 && dtype == SavedDtype()) {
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
PrintedPrecision PrecisionSurvey::PrecisionOfDigits() const {
  int top = 0;  // The highest decade that shows the most digits.
  int decades_at_finest = 0;
  for (const auto& [decade, finest] : finest_by_decade_) {
    if (decade - finest + 1 == most_digits_) top = decade;
    decades_at_finest += finest == finest_place_;
  }
  const int top_place = finest_by_decade_.at(top);

  // With fixed decimals, smaller numbers end where the large ones do.
  if (top_place == finest_place_ && finest_place_ < 0 &&
      (decades_at_finest > 1 || finest_place_ == coarsest_place_)) {
    return {.absolute = HalfUnit(finest_place_),
            .decimal_places = -finest_place_,
            .description = Counted(-finest_place_, "decimal")};
  }
  PrintedPrecision precision = {
      .relative = HalfUnit(1 - most_digits_),
      .significant_digits = most_digits_,
      .description = Counted(most_digits_, "significant digit")};
  // A spreadsheet fits a column's width, so it gives small numbers fewer.
  for (const auto& [decade, finest] : finest_by_decade_) {
    if (decade < top && decade - finest + 1 < most_digits_) {
      const int places = -std::min({finest, top_place, 0});
      precision.decimal_places =
          std::min(precision.decimal_places.value_or(places), places);
      precision.absolute = HalfUnit(-*precision.decimal_places);
    }
  }
  return precision;
}

}  // namespace posenc
