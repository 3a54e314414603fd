#ifndef POSENC_TESTS_SUPPORT_RANDOM_SPECS_H_
#define POSENC_TESTS_SUPPORT_RANDOM_SPECS_H_

#include <cstdint>
#include <random>

#include "posenc/v1/spec.pb.h"

namespace posenc {

// Seeded, valid specs and positions that reach into every field. They are the
// same on every machine, because no library distribution or power is used.
class RandomSpecs {
 public:
  explicit RandomSpecs(uint64_t seed) : engine_(seed) {}

  v1::EncodingSpec Sinusoidal(int max_dim);
  v1::EncodingSpec Grid();
  v1::EncodingSpec Rotary();
  v1::EncodingSpec Alibi();

  // Any of those, half of the time a sinusoidal one.
  v1::EncodingSpec Any(int max_dim);

  // Of any sign and magnitude up to 2^53, with room for `count` after it.
  int64_t IntegerPosition(int64_t count = 1);
  double RealPosition();

  // From `low` to `high`, both included.
  int64_t Integer(int64_t low, int64_t high);

 private:
  bool OneIn(int n) { return Integer(1, n) == 1; }

  // A full-length double from 2^low up to 2^high.
  double Magnitude(int low, int high);
  double Signed(int low, int high);
  void AddScaling(int pairs, v1::RotarySpec& spec);

  std::mt19937_64 engine_;
};

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_RANDOM_SPECS_H_
