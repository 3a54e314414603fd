// Bad specs and positions are refused, with the field, the value and the mend.

#include "absl/strings/str_cat.h"
#include "core/encodings/checked_spec.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

absl::Status Check(const std::string& spec) {
  const absl::StatusOr<CheckedSpec> checked =
      CheckedSpec::Create(Proto<v1::EncodingSpec>(spec));
  return checked.ok() ? checked->Plan().status() : checked.status();
}

absl::Status CheckPositions(const std::string& spec,
                            const std::string& positions) {
  return RequestedPositions::Create(
             "positions", Proto<v1::Positions>(positions),
             ValueOf(CheckedSpec::Create(Proto<v1::EncodingSpec>(spec)))
                 .signature()
                 .domain)
      .status();
}

using Refusals = std::vector<std::pair<std::string, std::string>>;

// Each case is the rest of a spec's fields, and the start of its error.
void ExpectRefusals(const std::string& family, const std::string& common,
                    const Refusals& cases) {
  for (const auto& [fields, error] : cases) {
    EXPECT_THAT(Check(absl::StrCat(family, " { ", common, " ", fields, " }")),
                IsInvalid(absl::StrCat("spec.", family, error), "; "))
        << fields;
  }
}

TEST(ValidationTest, ASpecNeedsAFamily) {
  EXPECT_THAT(Check(""), IsInvalid("no family"));
}

TEST(ValidationTest, Sinusoidal) {
  ExpectRefusals("sinusoidal", "",
                 {{"", ".dim is 0"},
                  {"dim: -4", ".dim is -4"},
                  {"dim: 65537",
                   ".dim is 65537; use a width from 1 to the limit of 65536"},
                  {"dim: 3 frequency_shift: 1 odd_rule: ODD_RULE_ZERO",
                   ".frequency_shift is 1"}});
  ExpectRefusals(
      "sinusoidal", "dim: 8",
      {{"base: 0", ".base is 0"},
       {"base: -1", ".base is -1"},
       {"base: inf", ".base is inf"},
       {"base: nan", ".base is nan"},
       {"base: 1e-300", ": pair 1 would turn by 1e+75"},
       {"position_scale: 2e9", ": pair 0 would turn by 2000000000"},
       {"position_scale: nan", ".position_scale is nan"},
       {"position_offset: -1e-51", ".position_offset is -1e-51; use 0, or"},
       {"position_offset: 1e16", ".position_offset is 1e+16"},
       {"frequency_shift: -inf", ".frequency_shift is -inf"},
       {"amplitude: 1e51", ".amplitude is 1e+51"},
       {"amplitude: nan", ".amplitude is nan"},
       {"padding_row: 9007199254740993", ".padding_row is 9007199254740993"}});
}

TEST(ValidationTest, Grid) {
  ExpectRefusals(
      "grid", "",
      {{"", ".axes has 0 entries"},
       {"axes { dim: 3 }", ".axes[0].dim is 3"},
       {"axes { dim: 2 } axes { dim: 2 length: 0 }", ".axes[1].length is 0"},
       {"axes { dim: 2 normalize: true }", ".axes[0].length is not set"},
       {"axes { dim: 2 normalize_epsilon: 0.5 }",
        ".axes[0].normalize_epsilon is 0.5"},
       {"axes { dim: 2 position_divisor: 0 }",
        ".axes[0].position_divisor is 0"},
       {"axes { dim: 2 } class_rows: -1", ".class_rows is -1"},
       {"axes { dim: 2 } class_rows: 1", ".class_rows is 1"},
       {"axes { dim: 65536 } axes { dim: 2 }",
        ".axes: the sum of their dims is 65538"},
       {"axes { dim: 2 } axes { dim: 2 } channel_order: [0, 0]",
        ".channel_order is [0, 0]"},
       {"axes { dim: 2 length: 4294967296 } axes { dim: 2 length: 4294967296 }",
        ".axes have the lengths"}});
}

TEST(ValidationTest, Rotary) {
  ExpectRefusals("rotary", "",
                 {{"head_dim: 8", ".pairing is not set"},
                  {"head_dim: 65 pairing: PAIRING_HALF", ".rotary_dim is 65"}});
  ExpectRefusals(
      "rotary", "head_dim: 8 pairing: PAIRING_HALF",
      {{"rotary_dim: 3", ".rotary_dim is 3"},
       {"rotary_dim: 6 rotary_start: 4", ".rotary_dim is 6"},
       {"rotary_start: -2", ".rotary_start is -2"},
       {"linear {}", ".linear.factor is 0"},
       {"dynamic { factor: 2 max_length: 8 }", ".dynamic.seq_len is not set"},
       {"rotary_dim: 2 dynamic { factor: 2 max_length: 8 seq_len: 9 }",
        ".dynamic.factor"},
       {"llama3 { factor: 8 original_length: 8 low_freq_factor: 4 "
        "high_freq_factor: 4 }",
        ".llama3.high_freq_factor is 4"},
       {"yarn { factor: 4 }", ".yarn.original_length is 0"},
       {"base: 1 yarn { factor: 4 original_length: 8 }", ".base is 1"},
       {"longrope { factor: 4 original_length: 8 short_factors: [1, 1, 1] }",
        ".longrope.short_factors has 3 entries; give one for each of the 4 "
        "pairs"},
       {"longrope { factor: 4 original_length: 8 short_factors: [1, 1, 1, 1] "
        "long_factors: [1, 1, 0, 1] }",
        ".longrope.long_factors[2] is 0"},
       {"proportional { turning_pairs: 5 }",
        ".proportional.turning_pairs is 5"},
       {"frequencies { values: [1, 1, nan, 1] }",
        ".frequencies.values[2] is nan"},
       {"axes { pairs: [2, 2] }", ".axes.split is not set"},
       {"axes { split: AXIS_SPLIT_SECTIONS pairs: [2, 3] }",
        ".axes.pairs is [2, 3]"},
       {"axes { split: AXIS_SPLIT_DEALT pairs: [1, 3] }",
        ".axes.pairs is [1, 3]"},
       {"axes { split: AXIS_SPLIT_RESTARTED pairs: [2, 2] } yarn { factor: 4 "
        "original_length: 8 }",
        ".axes.split is AXIS_SPLIT_RESTARTED"},
       {"compatibility: COMPATIBILITY_FALCON_BFLOAT16", ".compatibility is"}});
}

TEST(ValidationTest, Biases) {
  ExpectRefusals("alibi", "",
                 {{"", ".heads is 0"},
                  {"heads: 8 first_head: 8", ".first_head is 8"},
                  {"heads: 8 first_head: 4 head_count: 5", ".head_count is 5"},
                  {"heads: 8 max_bias: 0", ".max_bias is 0"},
                  {"heads: 8 compatibility: COMPATIBILITY_TRANSFORMERS_FLOAT32",
                   ".compatibility is"}});
  ExpectRefusals(
      "t5_buckets", "",
      {{"", ".stack is not set"},
       {"stack: T5_STACK_ENCODER buckets: 3", ".buckets is 3"},
       {"stack: T5_STACK_DECODER max_distance: 16", ".max_distance is 16"}});
}

TEST(ValidationTest, Positions) {
  const std::string spec = "sinusoidal { dim: 2 }";
  EXPECT_OK(
      CheckPositions(spec, "range { start: 9007199254740992 length: 1 }"));
  EXPECT_OK(CheckPositions(spec, "integers { values: -9007199254740992 }"));
  for (const auto& [positions, error] : Refusals{
           {"", "positions is not set"},
           {"range { length: -1 }", "the length -1"},
           {"range { start: 9007199254740992 length: 2 }", "2^53"},
           {"range { start: 9223372036854775807 length: 9223372036854775807 }",
            "2^53"},
           {"range { start: -9223372036854775808 length: 1 }", "2^53"},
           {"integers { values: [0, 9007199254740993] }",
            "integers[1] is 9007199254740993"},
           {"reals { values: [nan] }", "reals[0] is nan"},
           {"reals { values: [0, -inf] }", "reals[1] is -inf"},
           {"reals { values: [1e16] }", "reals[0] is 1e+16"},
           {"integers { values: [1, 2] axes: 2 }", "2 coordinates"},
           {"integers { values: [1, 2] axes: -1 }", "-1 coordinates"}}) {
    EXPECT_THAT(CheckPositions(spec, positions), IsInvalid(error, "; "))
        << positions;
  }
}

TEST(ValidationTest, PositionsMustSuitTheFamily) {
  const std::string grid =
      "grid { axes { dim: 2 length: 2 } axes { dim: 2 length: 3 } }";
  EXPECT_OK(CheckPositions(grid, ""));
  EXPECT_THAT(CheckPositions(grid, "range { length: 9 }"),
              Fails(absl::StatusCode::kOutOfRange, "position 8", "6 rows"));
  EXPECT_THAT(CheckPositions(grid, "integers { values: -1 }"),
              Fails(absl::StatusCode::kOutOfRange, "is -1"));
  EXPECT_THAT(CheckPositions(grid, "integers { values: [1, 2, 3] axes: 2 }"),
              IsInvalid("3 values"));
  EXPECT_THAT(CheckPositions("grid { axes { dim: 2 } axes { dim: 2 } }",
                             "range { length: 1 }"),
              IsInvalid("takes 2"));
  EXPECT_THAT(CheckPositions("t5_buckets { stack: T5_STACK_ENCODER }",
                             "reals { values: 0.5 }"),
              IsInvalid("0.5", "integers"));
}

TEST(ValidationTest, DtypeMustSuitTheFamily) {
  const auto choose = [](const std::string& spec, v1::Dtype dtype) {
    return ValueOf(CheckedSpec::Create(Proto<v1::EncodingSpec>(spec)))
        .ChooseDtype(dtype);
  };
  const std::string t5 = "t5_buckets { stack: T5_STACK_ENCODER }";
  EXPECT_EQ(ValueOf(choose(t5, v1::DTYPE_UNSPECIFIED)), v1::DTYPE_INT32);
  EXPECT_THAT(choose(t5, v1::DTYPE_FLOAT32),
              IsInvalid("dtype is float32", "int32"));
  EXPECT_THAT(choose("sinusoidal { dim: 2 }", v1::DTYPE_INT32),
              IsInvalid("dtype is int32"));
}

}  // namespace
}  // namespace posenc
