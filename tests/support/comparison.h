// Compares the kernels with the MPFR reference, for the quick tests and for the
// long sweep.

#ifndef POSENC_TESTS_SUPPORT_COMPARISON_H_
#define POSENC_TESTS_SUPPORT_COMPARISON_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/checked_spec.h"
#include "tests/support/random_specs.h"

namespace posenc {

// Some rows of one spec.
struct Sample {
  // Consecutive integers, integers or reals, as suits the spec.
  static Sample Random(const v1::EncodingSpec& spec, int rows,
                       RandomSpecs& random);
  static Sample Range(const v1::EncodingSpec& spec, int64_t first, int rows);

  v1::EncodingSpec spec;
  PositionList positions;
  bool is_range = false;
};

// The sample's rows from the kernels, on the active SIMD target. Fails if they
// write outside them; the memory is misaligned for every vector.
absl::StatusOr<std::string> ComputeSample(const Sample& sample,
                                          v1::Dtype dtype);

// Checks the sample in all four dtypes, on every SIMD target of this CPU.
// Returns the number of values in it, or the first that breaks the contract.
absl::StatusOr<int64_t> CompareWithReference(const Sample& sample,
                                             int reference_bits = 320);

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_COMPARISON_H_
