// Estimates from a CSV's numbers which dtype was saved, and how many digits
// were printed. An "exponent" is the power of ten of a number's first digit,
// and a "place" is that of its last digit.

#ifndef POSENC_CORE_FORMATS_CSV_PRECISION_H_
#define POSENC_CORE_FORMATS_CSV_PRECISION_H_

#include <array>
#include <limits>
#include <map>
#include <set>

#include "core/formats/csv/number.h"
#include "core/formats/input_tensor.h"

namespace posenc {

class PrecisionEstimator {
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

    // The largest rounding error among the numbers of each exponent.
    std::map<int, double> rounding_by_exponent;

    // The chance that `values_seen` all fit by accident is 2^-evidence.
    double evidence = 0;
    std::set<double> values_seen;
  };

  // Whether the numbers are those of a 16-bit candidate, all printed one way.
  bool IsProven(const Candidate& candidate) const;

  // The precision that the printed digits show, whatever the dtype.
  PrintedPrecision PrecisionOfDigits() const;

  std::array<Candidate, 3> candidates_ = {
      {{v1::DTYPE_BFLOAT16}, {v1::DTYPE_FLOAT16}, {v1::DTYPE_FLOAT32}}};
  double largest_ = 0;
  int most_digits_ = 0;
  int finest_place_ = std::numeric_limits<int>::max();
  int coarsest_place_ = std::numeric_limits<int>::min();

  // The finest place among the numbers of each exponent.
  std::map<int, int> finest_by_exponent_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_PRECISION_H_
