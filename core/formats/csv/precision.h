// Works out from a CSV's numbers what was saved, and how finely it was printed.

#ifndef POSENC_CORE_FORMATS_CSV_PRECISION_H_
#define POSENC_CORE_FORMATS_CSV_PRECISION_H_

#include <array>
#include <limits>
#include <map>
#include <set>

#include "core/formats/csv/number.h"
#include "core/formats/input_tensor.h"

namespace posenc {

class PrecisionSurvey {
 public:
  void Add(const PrintedNumber& number);

  // The narrowest floating-point dtype that would print as the numbers so far.
  // It has 16 bits only if they are too many for that to be chance.
  v1::Dtype SavedDtype() const;

  // The precision of the numbers once they are rounded to `dtype`.
  PrintedPrecision PrecisionAs(v1::Dtype dtype) const;

 private:
  struct Candidate {
    void Add(const PrintedNumber& number, double step);

    v1::Dtype dtype;
    bool fits = true;      // Each number is one of the dtype's, rounded.
    bool exact = true;     // And none needed rounding.
    bool shortest = true;  // Or none has a digit to spare.

    // For the place of a first digit, the most that one was rounded by.
    std::map<int, double> rounding_by_decade;

    // Against a fit by chance, in bits, from the distinct `witnesses`.
    double evidence = 0;
    std::set<double> witnesses;
  };

  // Whether the numbers are those of a 16-bit candidate, all printed one way.
  bool IsProven(const Candidate& candidate) const;

  // Of the text alone.
  PrintedPrecision PrecisionOfDigits() const;

  std::array<Candidate, 3> candidates_ = {
      {{v1::DTYPE_BFLOAT16}, {v1::DTYPE_FLOAT16}, {v1::DTYPE_FLOAT32}}};
  double largest_ = 0;
  int most_digits_ = 0;
  int finest_place_ = std::numeric_limits<int>::max();
  int coarsest_place_ = std::numeric_limits<int>::min();

  // For the place of a first digit, the finest place of a last digit.
  std::map<int, int> finest_by_decade_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_PRECISION_H_
