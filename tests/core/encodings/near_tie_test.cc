// Specs that are built to put many values beside a tie. They must be right, and
// must leave few values to MPFR.

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/dispatch.h"
#include "tests/support/comparison.h"
#include "tests/support/matchers.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

// Of float32, float16 and bfloat16, with either neighbour the even one.
constexpr std::array kTies = {1 + 0x1p-24, -1 - 0x3p-24, 1 + 0x1p-11,
                              0x3p-25,     -257.0,       259.0};

// Enough for a vector on each target, and far from one for each pair.
int64_t FewValues() { return 2 * kMaxLanes * AvailableSimdTargets().size(); }

// All of its 96 pairs are the same.
v1::EncodingSpec OneFrequency(double scale, double offset = 0,
                              double amplitude = 1) {
  return Proto<v1::EncodingSpec>(
      absl::StrFormat("sinusoidal { dim: 192 base: 1 position_scale: %.17g "
                      "position_offset: %.17g amplitude: %.17g }",
                      scale, offset, amplitude));
}

// A value of the first pair, less `tie`.
double Excess(v1::EncodingSpec spec, double position, int channel, double tie) {
  spec.mutable_sinusoidal()->set_dim(2);
  reference::Big value = reference::Evaluator(spec).Row({position})[channel];
  mpfr_sub_d(value.get(), value.get(), tie, MPFR_RNDN);
  return mpfr_get_d(value.get(), MPFR_RNDN);
}

// Returns how many values went to MPFR.
int64_t CompareAndCount(const Sample& sample, int reference_bits = 320) {
  const int64_t before = SlowPathCount();
  EXPECT_OK(CompareWithReference(sample, reference_bits));
  return SlowPathCount() - before;
}

// The amplitude aims a value to within 2^-53 of a tie, and a tiny offset then
// moves it to the chosen distance, or past 2^-106 as near as its last bit
// allows. So each path meets values at its bound.
TEST(NearTieTest, ValuesAtEveryDistanceFromATie) {
  RandomSpecs random(7);
  for (int depth = 47; depth <= 125; ++depth) {
    for (const double side : {-1, 1}) {
      const double tie = kTies[random.Integer(0, kTies.size() - 1)];
      const int position = random.Integer(1, 1000);
      const int channel = random.Integer(0, 1);
      // Any distance from any axis, but for a peak too flat to aim by.
      const double angle = random.Integer(0, 7) * std::numbers::pi / 2 +
                           std::ldexp(random.Integer(-1000, 1000) + 0.5,
                                      -random.Integer(10, 18));
      const double scale = angle / position;
      const double amplitude =
          tie / Excess(OneFrequency(scale), position, channel, 0);
      const auto excess = [&](double offset) {
        return Excess(OneFrequency(scale, offset, amplitude), position, channel,
                      tie);
      };
      const double wanted = side * std::ldexp(tie, -depth);
      const double slope = (excess(0x1p-60) - excess(0)) / 0x1p-60;
      double offset = 0;
      for (int i = 0; i < 4; ++i) offset += (wanted - excess(offset)) / slope;
      ASSERT_NEAR(excess(offset), wanted,
                  std::abs(wanted / 2) + std::abs(tie) * 0x1p-100);

      const int64_t slow = CompareAndCount(
          Sample::Range(OneFrequency(scale, offset, amplitude), position, 1));
      if (depth <= 95) {
        EXPECT_LE(slow, FewValues()) << depth;
      }
    }
  }
}

// Each row's angle is an ulp past the last one's.
TEST(NearTieTest, AWaveThatCreepsThroughATie) {
  for (const double tie : kTies) {
    for (const double rise : {1 + 0x1p-52, 1 + 0x1p-40, 1 + 0x1p-19, 1.3}) {
      const double amplitude = tie * rise;
      const double fall = (amplitude - tie) / amplitude;
      const double angle = 2 * std::asin(std::sqrt(fall / 2));
      const v1::EncodingSpec spec =
          OneFrequency(angle * 0x1p-53, 0x1p53, amplitude);
      ASSERT_LT(Excess(spec, -8, 1, tie) * Excess(spec, 7, 1, tie), 0);
      EXPECT_LE(CompareAndCount(Sample::Range(spec, -8, 16)), FewValues())
          << amplitude;
    }
  }
}

TEST(NearTieTest, ASixthOfATurnHalvesTheAmplitude) {
  const v1::EncodingSpec spec = OneFrequency(std::numbers::pi / 3, 0, 257);
  EXPECT_LE(CompareAndCount(Sample::Range(spec, -8, 24)), FewValues());
}

// In each, slope x position is a tie but for hundreds of bits.
TEST(NearTieTest, TinySinesOnATangentThroughTies) {
  const auto sinusoidal = [](double scale, const char* fields) {
    return absl::StrFormat("sinusoidal { dim: 10 position_scale: %.17g %s }",
                           scale * 0x1p-110, fields);
  };
  // The second pair turns 2^110 x `divisor` times more slowly than the first.
  const auto fraction = [](double divisor, double amplitude) {
    return absl::StrFormat("sinusoidal { dim: 4 base: %.17g amplitude: %g }",
                           divisor * divisor * 0x1p220, amplitude);
  };
  for (const std::string& text :
       {sinusoidal(1, "frequency_shift: -1e300"),
        sinusoidal(1, "frequency_shift: -1e58 base: 0.5"),
        sinusoidal(1, "base: 1 position_offset: -1e-50"),
        sinusoidal(1, "base: 1 position_offset: 1e-40"),
        sinusoidal(1 + 0x1p-52, "base: 1 amplitude: 0.99999999999999978"),
        fraction(3, 1), fraction(21, -5)}) {
    for (const int64_t first : {-800, 250, 1270, 3 << 24}) {
      const Sample sample =
          Sample::Range(Proto<v1::EncodingSpec>(text), first, 24);
      EXPECT_EQ(CompareAndCount(sample, 1200), 0) << text << " from " << first;
    }
  }
}

// Each slope is the product of two doubles, and rounds to a short number.
TEST(NearTieTest, ASlopeIsNotRoundedToADouble) {
  for (const auto& [amplitude, frequency] : {std::pair{5.0, 0x1p-36 / 5},
                                             {1.0, 0x1p-60 / 5},
                                             {0.2, 0x1p-60},
                                             {0.3, 0x1p-50 / 0.3}}) {
    for (const char* mode : {"EXACT", "TRANSFORMERS_FLOAT32"}) {
      const auto spec = Proto<v1::EncodingSpec>(absl::StrFormat(
          "rotary { head_dim: 2 pairing: PAIRING_HALF amplitude: %.17g "
          "frequencies { values: %.17g } compatibility: COMPATIBILITY_%s }",
          amplitude, frequency, mode));
      EXPECT_OK(CompareWithReference(Sample::Range(spec, 250, 1100)));
    }
  }
}

TEST(NearTieTest, AlibiAtPositionsThatUnderflow) {
  for (const char* mode : {"EXACT", "FALCON_BFLOAT16"}) {
    EXPECT_OK(CompareWithReference(
        {Proto<v1::EncodingSpec>(absl::StrFormat(
             "alibi { heads: 12 compatibility: COMPATIBILITY_%s }", mode)),
         {{-1e-41, -1e-39, 1e-41, -0.0, -1e-300}}}));
  }
}

TEST(NearTieTest, PositionsThatAreOneFloat32) {
  const auto spec = Proto<v1::EncodingSpec>(R"(
      rotary { head_dim: 20 pairing: PAIRING_HALF
               axes { split: AXIS_SPLIT_INTERLEAVED pairs: [5, 5] }
               compatibility: COMPATIBILITY_TRANSFORMERS_FLOAT32 })");
  for (const int64_t first : {(1 << 24) - 9, -(1 << 26) - 20}) {
    EXPECT_OK(CompareWithReference(Sample::Range(spec, first, 40)));
  }
}

// The two numbers are a fraction within 2^-100 of pi / 3, and the second pair's
// frequency is their quotient.
TEST(NearTieTest, AnAllButPeriodicPairIsRefused) {
  const auto with_scale = [](int64_t scale) {
    return Sample::Range(
        Proto<v1::EncodingSpec>(absl::StrFormat(
            "sinusoidal { dim: 4 frequency_shift: 1 position_scale: %.17g "
            "base: %.17g }",
            std::ldexp(scale, -40), std::ldexp(3769290217798865, -40))),
        0, 12);
  };
  EXPECT_THAT(CompareWithReference(with_scale(3947191485828262)),
              IsInvalid("pair 1", "every 6 positions", "last digit"));
  EXPECT_OK(CompareWithReference(with_scale(3947191485828262 + 1)));
}

// This double is within 2^-61 of 29 pi / 3, and its neighbours are not.
TEST(NearTieTest, ManyNearlyPeriodicPairsAreRefused) {
  constexpr double kScale = 30.368728984701335;
  v1::EncodingSpec spec = OneFrequency(kScale, 0, 257);
  EXPECT_THAT(
      CompareWithReference(Sample::Range(spec, 0, 12)),
      IsInvalid("pair 6, like others", "every 6 positions", "last digit"));
  spec.mutable_sinusoidal()->set_dim(10);
  EXPECT_OK(CompareWithReference(Sample::Range(spec, 0, 300)));
  EXPECT_OK(CompareWithReference(
      Sample::Range(OneFrequency(std::nextafter(kScale, 0), 0, 257), 0, 12)));
}

// As Fourier features have them, for any period in positions.
TEST(NearTieTest, HarmonicsOfAPeriodAreAccepted) {
  for (int period = 1; period <= 400; ++period) {
    v1::EncodingSpec spec = Proto<v1::EncodingSpec>(
        "rotary { head_dim: 64 pairing: PAIRING_HALF }");
    for (int k = 1; k <= 16; ++k) {
      auto& frequencies = *spec.mutable_rotary()->mutable_frequencies();
      frequencies.add_values(2 * std::numbers::pi * k / period);
      frequencies.add_values(std::ldexp(2 * std::numbers::pi / period, 1 - k));
    }
    EXPECT_OK(ComputeSample(Sample::Range(spec, 0, 1), v1::DTYPE_FLOAT32))
        << period;
  }
}

TEST(NearTieTest, AlibiSlopesBesideAShortFraction) {
  for (const double max_bias : {1 + 0x1p-52, 1 - 0x1p-53, std::log2(3.0)}) {
    const auto spec = Proto<v1::EncodingSpec>(
        absl::StrFormat("alibi { heads: 1 max_bias: %.17g }", max_bias));
    for (const int64_t first : {-1600, 200, 3 << 23, 3 << 24}) {
      EXPECT_LE(CompareAndCount(Sample::Range(spec, first, 1200)), FewValues())
          << max_bias;
    }
  }
}

TEST(NearTieTest, AListThatRepeatsAHardPosition) {
  Sample sample = {Proto<v1::EncodingSpec>("sinusoidal { dim: 512 }")};
  for (int i = 0; i < 40; ++i) {
    // Some of the others are a multiple of 256 away.
    sample.positions.coordinates.push_back(142401 + i % 2 * (i % 3 + 255));
  }
  const int64_t slow = CompareAndCount(sample);
  EXPECT_GT(slow, 0);
  EXPECT_LE(slow, FewValues());
}

}  // namespace
}  // namespace posenc
