// The numeric contract: every family against MPFR, in every dtype and on every
// SIMD target of this CPU.

#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/dispatch.h"
#include "tests/support/comparison.h"
#include "tests/support/matchers.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

constexpr int64_t kTwoTo53 = int64_t{1} << 53;

v1::EncodingSpec SinusoidalWith(const std::string& fields) {
  return Proto<v1::EncodingSpec>("sinusoidal {" + fields + "}");
}

template <typename MakeSpec>
void CheckRandomSpecs(int seed, int specs, MakeSpec make_spec) {
  RandomSpecs random(seed);
  for (int i = 0; i < specs; ++i) {
    const v1::EncodingSpec spec = make_spec(random);
    ASSERT_OK(CompareWithReference(
        Sample::Random(spec, random.Integer(1, 70), random)));
  }
}

TEST(ExactnessTest, EveryTargetCanBeForced) {
  ASSERT_THAT(AvailableSimdTargets(), testing::Contains("portable"));
  for (const std::string& target : AvailableSimdTargets()) {
    ASSERT_OK(ForceSimdTarget(target));
    EXPECT_EQ(ActiveSimdTarget(), target);
  }
  EXPECT_THAT(ForceSimdTarget("MMX"), IsInvalid("MMX", "portable"));
}

TEST(ExactnessTest, RandomSinusoidalSpecs) {
  CheckRandomSpecs(1, 300,
                   [](RandomSpecs& random) { return random.Sinusoidal(70); });
}

TEST(ExactnessTest, RandomGrids) {
  CheckRandomSpecs(2, 100, [](RandomSpecs& random) { return random.Grid(); });
}

TEST(ExactnessTest, RandomRotarySpecs) {
  CheckRandomSpecs(3, 300, [](RandomSpecs& random) { return random.Rotary(); });
}

TEST(ExactnessTest, RandomAlibiSpecs) {
  CheckRandomSpecs(4, 100, [](RandomSpecs& random) { return random.Alibi(); });
}

TEST(ExactnessTest, RowsWiderThanATile) {
  EXPECT_OK(CompareWithReference(
      Sample::Range(SinusoidalWith("dim: 2051"), 131040, 35)));
  EXPECT_OK(CompareWithReference(Sample::Range(
      SinusoidalWith("dim: 65536 layout: LAYOUT_COS_SIN"), 1 << 24, 2)));
}

TEST(ExactnessTest, TheEndsOfTheDomain) {
  for (const char* fields :
       {"", "position_scale: 1e9", "position_offset: 9007199254740992",
        "position_offset: -0.1"}) {
    const v1::EncodingSpec spec =
        SinusoidalWith(std::string("dim: 20 ") + fields);
    EXPECT_OK(CompareWithReference(Sample::Range(spec, kTwoTo53 - 39, 40)));
    EXPECT_OK(CompareWithReference(Sample::Range(spec, -kTwoTo53, 40)));
  }
}

TEST(ExactnessTest, TextTokensOfAMultiAxisSpec) {
  EXPECT_OK(CompareWithReference(Sample::Range(Proto<v1::EncodingSpec>(R"(
      rotary { head_dim: 24 pairing: PAIRING_HALF
               axes { split: AXIS_SPLIT_INTERLEAVED pairs: [6, 3, 3] } })"),
                                               (1 << 24) - 20, 40)));
}

// Found by `posenc-sweep find-hard`: each row has a value within 2^-49 of a
// float32 tie.
TEST(ExactnessTest, KeptHardCasesTakeTheSlowPath) {
  for (const int64_t position :
       std::vector<int64_t>{142401, 205618, 523358, 1099511779308,
                            9007199254015613, 9007199254156654}) {
    const int64_t before = SlowPathCount();
    EXPECT_OK(CompareWithReference(
        Sample::Range(SinusoidalWith("dim: 512"), position - 3, 4)));
    EXPECT_GT(SlowPathCount(), before) << position;
  }
}

// Choosing the amplitude puts one value within 2^-53 of a tie, on either side.
TEST(ExactnessTest, ValuesAimedAtATieTakeTheSlowPath) {
  RandomSpecs random(5);
  for (const double tie :
       {1 + 0x1p-24, 1 + 0x3p-24, 0x3p-150, 1 + 0x1p-11, 1 + 0x3p-11, 0x1p-25,
        0x5p-25, 65520.0, 1 + 0x1p-8, -1 - 0x3p-8, 0x3p-134, 0x1.ffp127}) {
    for (int i = 0; i < 8; ++i) {
      v1::EncodingSpec spec = SinusoidalWith("dim: 11");
      const int64_t first = random.IntegerPosition(20);
      const double position = first + random.Integer(0, 19);
      const reference::Big unit =
          reference::Evaluator(spec).Row({position})[random.Integer(0, 10)];
      if (position == 0) continue;
      spec.mutable_sinusoidal()->set_amplitude(
          tie / reference::Round(unit, v1::DTYPE_FLOAT64));
      const int64_t before = SlowPathCount();
      ASSERT_OK(CompareWithReference(Sample::Range(spec, first, 20)));
      EXPECT_GT(SlowPathCount(), before) << spec.ShortDebugString();
    }
  }
}

TEST(ExactnessTest, AlibiAimedAtATieTakesTheSlowPath) {
  const auto spec =
      Proto<v1::EncodingSpec>("alibi { heads: 12 }");  // Head 8 has 2^-1/2.
  for (const double tie : {1 + 0x1p-24, 1 + 0x3p-11, -257.0}) {
    const int64_t before = SlowPathCount();
    EXPECT_OK(CompareWithReference({spec, {{tie * std::numbers::sqrt2}}}));
    EXPECT_GT(SlowPathCount(), before);
  }
}

TEST(ExactnessTest, AlibiTiesAreExact) {
  const int64_t before = SlowPathCount();
  for (const int64_t first : {-300, 2040, 1 << 24}) {
    EXPECT_OK(CompareWithReference(Sample::Range(
        Proto<v1::EncodingSpec>("alibi { heads: 8 }"), first, 600)));
  }
  EXPECT_EQ(SlowPathCount(), before);
}

// Each of these makes many values tiny, zero or a tie. They must be right, and
// must not all go to the slow path.
TEST(ExactnessTest, DegenerateSpecsStayOnTheFastPaths) {
  const auto scale = [](double value) {
    return absl::StrFormat("position_scale: %.17g", value);
  };
  for (const std::string& fields : std::vector<std::string>{
           "base: 1e30", "base: 1e300", "base: 1.7e308 frequency_shift: 8.999",
           "position_scale: 0", "position_scale: -1e-300", "amplitude: 0",
           "amplitude: -1", "amplitude: 1e50", "amplitude: -1e-50",
           "amplitude: 70000", "base: 1 " + scale(std::numbers::pi),
           "base: 1 " + scale(std::numbers::pi / 2),
           "base: 1 " + scale(std::nextafter(std::numbers::pi, 0)),
           "base: 1 " + scale(2 * std::numbers::pi / 3),
           "base: 1 " + scale(0x1p-60), "base: 512 " + scale(0x1p-60),
           "amplitude: 257 position_scale: 1e-30",
           "amplitude: 259 position_scale: 0", "amplitude: 259 base: 1e100"}) {
    for (const int64_t first : {-20, 250, 1 << 24}) {
      const int64_t before = SlowPathCount();
      // A cosine of 1e-300 radians differs from 1 in its 2000th bit.
      EXPECT_OK(CompareWithReference(
          Sample::Range(SinusoidalWith("dim: 18 " + fields), first, 40), 2400));
      EXPECT_EQ(SlowPathCount(), before) << fields << " from " << first;
    }
  }
}

// Each puts row after row an ulp or so from a tie, on one side or the other.
TEST(ExactnessTest, NearMissesOfATieStayOnTheFastPaths) {
  const auto with = [](double amplitude, double scale) {
    return SinusoidalWith(absl::StrFormat(
        "dim: 18 base: 1 amplitude: %.17g position_scale: %.17g", amplitude,
        scale));
  };
  constexpr double kPi = std::numbers::pi;
  constexpr double kOverPisError = 8165619676597685;  // 1 / (pi - kPi).
  std::vector<v1::EncodingSpec> specs;
  for (const double nudge : {1 + 0x1p-52, 1 + 0x3p-52, 1 - 0x1p-52}) {
    for (const double tie : {1 + 0x1p-24, 1 + 0x3p-11, -257.0, 259.0}) {
      // With the last two, the cosine sinks through the tie within these rows.
      for (const double scale : {1e-20, kPi, kPi / 2, 1e-10, -1e-15}) {
        specs.push_back(with(tie * nudge, scale));
      }
    }
    specs.push_back(with(1, 0x1p-70 * nudge));
    specs.push_back(with(-nudge, 0x1p-34));
    specs.push_back(with(kOverPisError * nudge, kPi));
  }
  for (const v1::EncodingSpec& spec : specs) {
    for (const int64_t first : {-300, 200, 1 << 24}) {
      const int64_t before = SlowPathCount();
      EXPECT_OK(CompareWithReference(Sample::Range(spec, first, 40)));
      EXPECT_EQ(SlowPathCount(), before) << spec.ShortDebugString() << first;
    }
  }
}

TEST(ExactnessTest, LonePositionsOnEitherSideOfTheRoughPathsLimit) {
  for (const char* fields : {"dim: 150", "dim: 131 position_offset: 0.1",
                             "dim: 134 layout: LAYOUT_COS_SIN amplitude: -3"}) {
    EXPECT_OK(CompareWithReference(
        {SinusoidalWith(fields),
         {{0x1p33 - 1.5, -0x1p33, 0x1p33 + 1, 0x1p48 + 0.5, 0.25}}}));
  }
}

TEST(ExactnessTest, TinyRealPositionsKeepTheirSign) {
  const PositionList positions = {
      {-0.0, 5e-324, -1e-310, 1e-140, -1e-45, 0x1.01p-70, 6e-8}};
  EXPECT_OK(CompareWithReference({SinusoidalWith("dim: 9"), positions}, 2400));
  EXPECT_OK(CompareWithReference(
      {SinusoidalWith("dim: 9 position_offset: 1"), positions}, 2400));
}

TEST(ExactnessTest, T5BucketsEqualIntegerArithmetic) {
  RandomSpecs random(6);
  for (int i = 0; i < 24; ++i) {
    const bool encoder = i % 2 == 0;
    const int buckets = i < 8 ? 16 << i / 2 : random.Integer(4, 70);
    const int64_t max_distance =
        i < 8 ? 128 : random.Integer(36, int64_t{1} << (2 * i - 6));
    Sample sample = Sample::Range({}, -130, 261);
    sample.is_range = false;
    for (int j = 0; j < 60; ++j) {
      sample.positions.coordinates.push_back(random.IntegerPosition());
    }
    v1::T5BucketsSpec& spec = *sample.spec.mutable_t5_buckets();
    spec.set_stack(encoder ? v1::T5_STACK_ENCODER : v1::T5_STACK_DECODER);
    spec.set_buckets(buckets);
    spec.set_max_distance(max_distance);

    std::vector<int32_t> expected;
    for (const double position : sample.positions.coordinates) {
      expected.push_back(reference::T5Bucket(encoder, buckets, max_distance,
                                             static_cast<int64_t>(position)));
    }
    EXPECT_TRUE(ValueOf(ComputeSample(sample, v1::DTYPE_INT32)) ==
                AsText(AsBytes(expected)))
        << spec.ShortDebugString();
  }
}

}  // namespace
}  // namespace posenc
