// What must hold for every RoPE scaling. A new one needs a row in kExamples.

#include <cmath>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "core/encodings/checked_spec.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

constexpr const char* kExamples[] = {
    "linear { factor: 4 }",
    "dynamic { factor: 4 max_length: 64 seq_len: 256 }",
    "llama3 { factor: 4 original_length: 64 low_freq_factor: 1 "
    "high_freq_factor: 4 }",
    "yarn { factor: 4 original_length: 64 }",
    "longrope { factor: 4 original_length: 64 seq_len: 256 short_factors: [1, "
    "1, 1, 1] long_factors: [1, 2, 3, 4] }",
    "proportional { turning_pairs: 2 }",
    "frequencies { values: [1, 0.5, 0.25, 0.125] }",
};

v1::RotarySpec WithScaling(const std::string& scaling) {
  return ValueOf(CheckedSpec::Create(Proto<v1::EncodingSpec>(
                     "rotary { head_dim: 8 pairing: PAIRING_HALF " + scaling +
                     "}")))
      .normalized()
      .rotary();
}

TEST(RopeScalingTest, EachFieldOfTheOneofHasItsOwnClassAndLabel) {
  std::vector<const RopeScaling*> scalings;
  std::set<std::string> labels = {"no scaling"};
  for (const char* example : kExamples) {
    const v1::RotarySpec spec = WithScaling(example);
    scalings.push_back(&ScalingOf(spec));
    labels.insert(ScalingOf(spec).Label(spec));
  }
  EXPECT_EQ(scalings, AllRopeScalings());
  EXPECT_EQ(labels.size(), std::size(kExamples) + 1);
}

TEST(RopeScalingTest, BothFormulasScaleAndTheyAgree) {
  constexpr PairRange kLastThree = {.first = 1, .count = 3, .bits = 128};
  for (const char* example : kExamples) {
    SCOPED_TRACE(example);
    const v1::RotarySpec spec = WithScaling(example);
    const auto exact = ScalingOf(spec).Frequencies(spec, kLastThree);
    const auto float32 = ScalingOf(spec).Float32Frequencies(spec, kLastThree);
    // Unscaled, the last pair has 10000^(-3/4).
    EXPECT_GT(std::abs(exact.at(2).ToDouble() - 0.001), 1e-4);
    for (int i = 0; i < kLastThree.count; ++i) {
      EXPECT_NEAR(float32.at(i), exact[i].ToDouble(), 1e-6 * float32.at(i));
    }
  }
}

}  // namespace
}  // namespace posenc
