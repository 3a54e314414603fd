// The formulas of the schema, evaluated with MPFR in the plainest way: a power
// for each frequency, a sine and a cosine for each pair. It shares no code with
// core, and is what the tests compare core with.

#ifndef POSENC_TESTS_SUPPORT_REFERENCE_H_
#define POSENC_TESTS_SUPPORT_REFERENCE_H_

#include <mpfr.h>

#include <cstdint>
#include <vector>

#include "posenc/v1/spec.pb.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc::reference {

// A number at MPFR's default precision.
class Big {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  Big(double value = 0) { mpfr_init_set_d(value_, value, MPFR_RNDN); }
  Big(const Big& other) { mpfr_init_set(value_, other.value_, MPFR_RNDN); }
  Big& operator=(const Big& other) {
    if (this != &other) mpfr_set(value_, other.value_, MPFR_RNDN);
    return *this;
  }
  ~Big() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }

 private:
  mpfr_t value_;
};

// The nearest value of a floating-point dtype, by MPFR's own rounding.
double Round(const Big& value, v1::Dtype dtype);

// The value of element `index`, decoded from its sign, exponent and fraction.
double Decode(v1::Dtype dtype, const void* elements, int64_t index);

// The rows of a sinusoidal, grid, rotary or ALiBi spec.
class Evaluator {
 public:
  // `bits` must be enough to settle every rounding: 320 are, unless a value was
  // made to lie beside a tie.
  explicit Evaluator(const v1::EncodingSpec& spec, int bits = 320);

  // `position` has a coordinate for each axis.
  std::vector<Big> Row(const std::vector<double>& position) const;

  int axes() const { return axes_; }
  double amplitude() const { return mpfr_get_d(amplitude_.get(), MPFR_RNDN); }

 private:
  struct Pair {
    Big frequency;
    int sine_channel;
    int cosine_channel;  // Negative if there is none.
    int axis = 0;
    double offset = 0;
  };

  void AddBlock(int channels, v1::Layout layout, const Big& scale, double base,
                const Big& steps, int axis, double offset);
  void AddSinusoidal(const v1::SinusoidalSpec& spec);
  void AddGrid(const v1::GridSpec& spec);
  void AddRotary(const v1::RotarySpec& spec);
  std::vector<Big> AlibiRow(double position) const;

  v1::EncodingSpec spec_;
  int bits_;
  int axes_ = 1;
  int width_ = 0;
  Big amplitude_;
  std::vector<Pair> pairs_;
};

// By searching for the bucket with integers of any size.
int T5Bucket(bool encoder, int buckets, int64_t max_distance, int64_t position);

}  // namespace posenc::reference

#endif  // POSENC_TESTS_SUPPORT_REFERENCE_H_
