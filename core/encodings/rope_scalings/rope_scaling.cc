#include "core/encodings/rope_scalings/rope_scaling.h"

#include <cstdlib>

#include "google/protobuf/descriptor.h"

namespace posenc {

// Each is defined in the file of its name.
// A unity build may see the definitions first, which clang-tidy then reports.
// NOLINTBEGIN(readability-redundant-declaration)
const RopeScaling& UnscaledRope();
const RopeScaling& LinearRope();
const RopeScaling& DynamicRope();
const RopeScaling& Llama3Rope();
const RopeScaling& YarnRope();
const RopeScaling& LongropeRope();
const RopeScaling& ProportionalRope();
const RopeScaling& ExplicitRope();
// NOLINTEND(readability-redundant-declaration)

namespace {

const RopeScaling& ScalingOfCase(v1::RotarySpec::ScalingCase scaling) {
  switch (scaling) {
    case v1::RotarySpec::SCALING_NOT_SET:
      return UnscaledRope();
    case v1::RotarySpec::kLinear:
      return LinearRope();
    case v1::RotarySpec::kDynamic:
      return DynamicRope();
    case v1::RotarySpec::kLlama3:
      return Llama3Rope();
    case v1::RotarySpec::kYarn:
      return YarnRope();
    case v1::RotarySpec::kLongrope:
      return LongropeRope();
    case v1::RotarySpec::kProportional:
      return ProportionalRope();
    case v1::RotarySpec::kFrequencies:
      return ExplicitRope();
  }
  std::abort();
}

}  // namespace

const RopeScaling& ScalingOf(const v1::RotarySpec& spec) {
  return ScalingOfCase(spec.scaling_case());
}

const std::vector<const RopeScaling*>& AllRopeScalings() {
  static const auto* const all = [] {
    const auto& oneof =
        *v1::RotarySpec::descriptor()->FindOneofByName("scaling");
    auto* scalings = new std::vector<const RopeScaling*>;
    for (int i = 0; i < oneof.field_count(); ++i) {
      scalings->push_back(&ScalingOfCase(
          static_cast<v1::RotarySpec::ScalingCase>(oneof.field(i)->number())));
    }
    return scalings;
  }();
  return *all;
}

const google::protobuf::FieldDescriptor* ScalingField(
    const v1::RotarySpec& spec) {
  return v1::RotarySpec::descriptor()->FindFieldByNumber(spec.scaling_case());
}

}  // namespace posenc
