#include "core/numerics/exact/real.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

namespace posenc {
namespace {

// MPFR keeps constants such as pi for each thread, and never frees them itself.
void FreeConstantsAtThreadExit() {
  struct Cleanup {
    ~Cleanup() { mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); }
  };
  thread_local const Cleanup cleanup;
}

}  // namespace

Real::Real(double value, int bits) {
  FreeConstantsAtThreadExit();
  SetToZero(bits);
  // Every result starts as +0, so that is worth a shortcut.
  if (std::bit_cast<uint64_t>(value) != 0) {
    exact_ = mpfr_set_d(value_, value, MPFR_RNDN) == 0;
  }
}

Real::Real(const Real& other) { *this = other; }

Real& Real::operator=(const Real& other) {
  if (this == &other) return *this;
  SetToZero(other.bits());
  mpfr_set(value_, other.value_, MPFR_RNDN);
  exact_ = other.exact_;
  return *this;
}

void Real::SetToZero(int bits) {
  limbs_.resize((bits + GMP_NUMB_BITS - 1) / GMP_NUMB_BITS);
  mpfr_custom_init_set(value_, MPFR_ZERO_KIND, 0, bits, limbs_.data());
}

Real Real::Pi(int bits) {
  Real pi(0, bits);
  mpfr_const_pi(pi.value_, MPFR_RNDN);
  pi.exact_ = false;
  return pi;
}

double Real::ToOddDouble() const {
  const double truncated = mpfr_get_d(value_, MPFR_RNDZ);
  if (mpfr_cmp_d(value_, truncated) == 0) return truncated;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(truncated) | 1);
}

Real Real::Apply(Unary operation, const Real& x) {
  Real result(0, x.bits());
  result.exact_ =
      operation(result.value_, x.value_, MPFR_RNDN) == 0 && x.exact_;
  return result;
}

Real Real::Apply(Binary operation, const Real& a, const Real& b) {
  Real result(0, std::max(a.bits(), b.bits()));
  result.exact_ =
      operation(result.value_, a.value_, b.value_, MPFR_RNDN) == 0 &&
      a.exact_ && b.exact_;
  return result;
}

Real operator+(const Real& a, const Real& b) {
  return Real::Apply(mpfr_add, a, b);
}
Real operator-(const Real& a, const Real& b) {
  return Real::Apply(mpfr_sub, a, b);
}
Real operator*(const Real& a, const Real& b) {
  return Real::Apply(mpfr_mul, a, b);
}
Real operator/(const Real& a, const Real& b) {
  return Real::Apply(mpfr_div, a, b);
}
Real Pow(const Real& base, const Real& exponent) {
  return Real::Apply(mpfr_pow, base, exponent);
}
Real Min(const Real& a, const Real& b) { return Real::Apply(mpfr_min, a, b); }
Real Max(const Real& a, const Real& b) { return Real::Apply(mpfr_max, a, b); }

Real Abs(const Real& x) { return Real::Apply(mpfr_abs, x); }
Real Floor(const Real& x) { return Real::Apply(mpfr_rint_floor, x); }
Real Ceil(const Real& x) { return Real::Apply(mpfr_rint_ceil, x); }
Real Sqrt(const Real& x) { return Real::Apply(mpfr_sqrt, x); }
Real Exp2(const Real& x) { return Real::Apply(mpfr_exp2, x); }
Real Log2(const Real& x) { return Real::Apply(mpfr_log2, x); }
Real Log(const Real& x) { return Real::Apply(mpfr_log, x); }
Real Sin(const Real& x) { return Real::Apply(mpfr_sin, x); }
Real Cos(const Real& x) { return Real::Apply(mpfr_cos, x); }

Real Ldexp(const Real& x, int exponent) {
  Real result = x;
  mpfr_mul_2si(result.value_, result.value_, exponent, MPFR_RNDN);
  return result;
}

bool operator==(const Real& a, const Real& b) {
  return mpfr_equal_p(a.value_, b.value_) != 0;
}
bool operator<(const Real& a, const Real& b) {
  return mpfr_less_p(a.value_, b.value_) != 0;
}
bool operator<=(const Real& a, const Real& b) {
  return mpfr_lessequal_p(a.value_, b.value_) != 0;
}

float PowFloat32(float base, double exponent) {
  FreeConstantsAtThreadExit();
  MPFR_DECL_INIT(power, 24);
  MPFR_DECL_INIT(exact_exponent, 53);
  mpfr_set_flt(power, base, MPFR_RNDN);
  mpfr_set_d(exact_exponent, exponent, MPFR_RNDN);
  mpfr_pow(power, power, exact_exponent, MPFR_RNDN);
  return mpfr_get_flt(power, MPFR_RNDN);
}

RoundedRoot GeometricMean(int64_t a, int j, int64_t b, int k) {
  mpz_t product;
  mpz_t factor;
  mpz_inits(product, factor, nullptr);
  mpz_ui_pow_ui(product, a, j);
  mpz_ui_pow_ui(factor, b, k);
  mpz_mul(product, product, factor);
  const bool exact = mpz_root(product, product, j + k) != 0;
  const int64_t floor = mpz_get_si(product);
  mpz_clears(product, factor, nullptr);
  return {floor, exact ? floor : floor + 1};
}

}  // namespace posenc
