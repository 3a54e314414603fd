#ifndef POSENC_CORE_NUMERICS_EXACT_REAL_H_
#define POSENC_CORE_NUMERICS_EXACT_REAL_H_

#include <mpfr.h>

#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace posenc {

// A real number to a chosen number of bits, with the operators that let a
// formula be written as it is on paper. Each operation rounds to nearest at the
// larger of its operands' precisions, and a double converts exactly.
//
//   const Real angle = Real(position, 256) * Exp2(Real(-i, 256) / 3);
class Real {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): doubles are exact reals.
  Real(double value, int bits = 53);
  Real(const Real& other);
  Real& operator=(const Real& other);

  static Real Pi(int bits);

  int bits() const { return mpfr_get_prec(value_); }

  // True if nothing was rounded on the way to this value.
  bool exact() const { return exact_; }

  bool IsInteger() const { return mpfr_integer_p(value_) != 0; }

  // The length of the significand without its trailing zeros.
  int SignificantBits() const { return mpfr_min_prec(value_); }

  // The nearest double.
  double ToDouble() const { return mpfr_get_d(value_, MPFR_RNDN); }

  // Rounds to odd: the value if it is a double, and otherwise the neighbouring
  // double whose last bit is 1. Rounding that to a narrower dtype is the same
  // as rounding the value.
  double ToOddDouble() const;

  friend Real operator+(const Real& a, const Real& b);
  friend Real operator-(const Real& a, const Real& b);
  friend Real operator*(const Real& a, const Real& b);
  friend Real operator/(const Real& a, const Real& b);
  friend Real Pow(const Real& base, const Real& exponent);
  friend Real Min(const Real& a, const Real& b);
  friend Real Max(const Real& a, const Real& b);

  friend Real Abs(const Real& x);
  friend Real Floor(const Real& x);
  friend Real Ceil(const Real& x);
  friend Real Sqrt(const Real& x);
  friend Real Exp2(const Real& x);
  friend Real Log2(const Real& x);
  friend Real Log(const Real& x);
  friend Real Sin(const Real& x);
  friend Real Cos(const Real& x);

  // x * 2^exponent.
  friend Real Ldexp(const Real& x, int exponent);

  // All are false if either side is NaN.
  friend bool operator==(const Real& a, const Real& b);
  friend bool operator<(const Real& a, const Real& b);
  friend bool operator<=(const Real& a, const Real& b);

 private:
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

  static Real Apply(Unary operation, const Real& x);
  static Real Apply(Binary operation, const Real& a, const Real& b);

  void SetToZero(int bits);

  // The digits of `value_`. Allocating would take longer than most operations.
  absl::InlinedVector<mp_limb_t, 6> limbs_;
  mpfr_t value_;
  bool exact_ = true;
};

inline Real Clamp(const Real& x, const Real& low, const Real& high) {
  return Min(Max(x, low), high);
}

// base^exponent, correctly rounded to float32 if it is in the normal range.
float PowFloat32(float base, double exponent);

// The root (a^j x b^k)^(1 / (j + k)), rounded by exact integer arithmetic. a, b
// and j + k are positive.
struct RoundedRoot {
  int64_t floor;
  int64_t ceil;
};
RoundedRoot GeometricMean(int64_t a, int j, int64_t b, int k);

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_EXACT_REAL_H_
