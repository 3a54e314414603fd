#include "core/encodings/checked_spec.h"
#include "core/encodings/spec/known_fields.h"
#include "google/protobuf/unknown_field_set.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using ::google::protobuf::FieldDescriptor;

CheckedSpec Checked(const std::string& spec) {
  return ValueOf(CheckedSpec::Create(Proto<v1::EncodingSpec>(spec)));
}

std::string FingerprintOf(const std::string& spec) {
  return Checked(spec).fingerprint();
}

// Each is `sha256sum` of the text above it, which follows
// docs/reference/wire-format.md. They may never change.
TEST(FingerprintTest, NeverChanges) {
  // posenc.v1/1{1={1=512;};}
  EXPECT_EQ(FingerprintOf("sinusoidal { dim: 512 }"),
            "f945380e83d66ac1f65266aeb1ebd25deb14c743e32dde9904ecaa9f3eecca7f");
  // posenc.v1/1{2={1=[{1=2;},{1=4;2=5;6=1;}];2=[0,1];};}
  EXPECT_EQ(
      FingerprintOf(
          "grid { axes { dim: 2 } axes { dim: 4 length: 5 normalize: true } }"),
      "bdd9cf04401c43444a5954d514b4551bc194bce5e025584f82e1459e3c0be4d0");
  // clang-format off
  // posenc.v1/1{3={1=4;2=1;3=411e848000000000;4=4;22={1=[3ff0000000000000,0];};};}
  // clang-format on
  EXPECT_EQ(FingerprintOf("rotary { head_dim: 4 pairing: PAIRING_HALF base: "
                          "500000 frequencies { values: [1, 0] } }"),
            "5376d363a5bb21c836bdbc3da9ac8c96dce1c0327c7239b287f13a09ee95fe14");
  // posenc.v1/1{4={1=8;4=8;};}
  EXPECT_EQ(FingerprintOf("alibi { heads: 8 }"),
            "3f3d0e87187454943d45ea5bd470f50bd7abd91247f6e3e9c96c9a596cbc7400");
  // posenc.v1/1{5={1=2;};}
  EXPECT_EQ(FingerprintOf("t5_buckets { stack: T5_STACK_DECODER }"),
            "c5ba37c1df4ff81a29be7f8825aebcf1effbf36d05ed450f4696c61a2c899ee5");
}

TEST(FingerprintTest, IgnoresHowADefaultIsSpelled) {
  EXPECT_EQ(
      FingerprintOf("sinusoidal { dim: 8 }"),
      FingerprintOf("sinusoidal { dim: 8 base: 1e4 layout: LAYOUT_INTERLEAVED "
                    "position_offset: -0.0 amplitude: 1 }"));
}

TEST(FingerprintTest, IsSharedByLengthsThatGiveTheSameTable) {
  const auto at = [](const std::string& scaling, int seq_len) {
    return FingerprintOf(
        "rotary { head_dim: 4 pairing: PAIRING_HALF " + scaling +
        " factor: 2 seq_len: " + std::to_string(seq_len) + " } }");
  };
  const std::string dynamic = "dynamic { max_length: 8";
  EXPECT_EQ(at(dynamic, 1), at(dynamic, 8));
  EXPECT_NE(at(dynamic, 9), at(dynamic, 10));
  const std::string longrope =
      "longrope { original_length: 8 short_factors: [1, 1] long_factors: [2, "
      "2]";
  EXPECT_EQ(at(longrope, 1), at(longrope, 8));
  EXPECT_NE(at(longrope, 8), at(longrope, 9));
  EXPECT_EQ(at(longrope, 9), at(longrope, 99));
}

TEST(FingerprintTest, TellsZeroFromUnset) {
  for (const std::string field :
       {"padding_row", "amplitude", "position_scale"}) {
    EXPECT_NE(FingerprintOf("sinusoidal { dim: 8 }"),
              FingerprintOf("sinusoidal { dim: 8 " + field + ": 0 }"));
  }
}

void ExpectHashableFields(const google::protobuf::Descriptor& type) {
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    if (field.message_type() != nullptr) {
      ExpectHashableFields(*field.message_type());
    } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM ||
               field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
      EXPECT_FALSE(field.is_repeated()) << field.full_name();
    } else {
      EXPECT_THAT(field.cpp_type(),
                  testing::AnyOf(FieldDescriptor::CPPTYPE_INT32,
                                 FieldDescriptor::CPPTYPE_INT64,
                                 FieldDescriptor::CPPTYPE_DOUBLE))
          << field.full_name();
    }
  }
}

TEST(FingerprintTest, CoversTheTypeOfEveryField) {
  const auto& spec = *v1::EncodingSpec::descriptor();
  for (const int family : {1, 2, 3, 4, 5}) {
    ExpectHashableFields(*spec.FindFieldByNumber(family)->message_type());
  }
}

TEST(DefaultsTest, PinningFillsEveryDefaultAndKeepsTheRest) {
  const v1::EncodingSpec normalized = Checked(R"(
      rotary { head_dim: 8 rotary_start: 2 pairing: PAIRING_HALF
               yarn { factor: 4 original_length: 9 truncate: false } })")
                                          .normalized();
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(
      normalized, Proto<v1::EncodingSpec>(R"(
      rotary { head_dim: 8 rotary_start: 2 rotary_dim: 6 pairing: PAIRING_HALF
               base: 10000 compatibility: COMPATIBILITY_EXACT
               yarn { factor: 4 original_length: 9 truncate: false
                      beta_fast: 32 beta_slow: 1 } })")))
      << normalized.DebugString();
}

TEST(KnownFieldsTest, NamesAnUnknownFieldOrValueAtAnyDepth) {
  auto request =
      Proto<v1::GetTableRequest>("spec { grid { axes {} axes {} } }");
  EXPECT_OK(CheckAllFieldsKnown(request));

  v1::GetTableRequest newer = request;
  newer.mutable_spec()->mutable_grid()->set_layout(static_cast<v1::Layout>(9));
  EXPECT_THAT(CheckAllFieldsKnown(newer),
              IsInvalid("spec.grid.layout has the value 9", "upgrade"));

  v1::GridAxis* axis = request.mutable_spec()->mutable_grid()->mutable_axes(1);
  axis->GetReflection()->MutableUnknownFields(axis)->AddVarint(99, 1);
  EXPECT_THAT(CheckAllFieldsKnown(request),
              IsInvalid("spec.grid.axes[1] has field number 99"));
}

}  // namespace
}  // namespace posenc
