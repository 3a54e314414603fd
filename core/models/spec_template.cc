#include "core/models/spec_template.h"

#include <cstdlib>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/encodings/checked_spec.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc::models {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

constexpr double kMaxInt32 = std::numeric_limits<int32_t>::max();

// `name` is the end of a value's name, in lower case.
int EnumNumber(const FieldDescriptor& field, const std::string& name) {
  const auto& values = *field.enum_type();
  for (int i = 0; i < values.value_count(); ++i) {
    if (absl::EndsWithIgnoreCase(values.value(i)->name(), "_" + name)) {
      return values.value(i)->number();
    }
  }
  std::abort();
}

// Sets the field to `value`, or adds it to a list. False if it is of a wrong
// kind.
bool Store(const FieldDescriptor& field, const Json& value, Message& message) {
  using ::google::protobuf::Reflection;
  const Reflection& to = *message.GetReflection();
  const bool list = field.is_repeated();
  const auto type = field.cpp_type();
  if (type == FieldDescriptor::CPPTYPE_BOOL) {
    to.SetBool(&message, &field, IsTruthy(value));
  } else if (type == FieldDescriptor::CPPTYPE_ENUM) {
    to.SetEnumValue(&message, &field,
                    EnumNumber(field, value.get<std::string>()));
  } else if (type == FieldDescriptor::CPPTYPE_DOUBLE) {
    if (!value.is_number()) return false;
    (to.*(list ? &Reflection::AddDouble : &Reflection::SetDouble))(
        &message, &field, value.get<double>());
  } else {
    const bool wide = type == FieldDescriptor::CPPTYPE_INT64;
    const double limit = wide ? kMaxPosition : kMaxInt32;
    if (!Range{-limit, limit}.Contains(value) ||
        value != value.get<int64_t>()) {
      return false;
    }
    if (wide) {
      to.SetInt64(&message, &field, value.get<int64_t>());
    } else {
      (to.*(list ? &Reflection::AddInt32 : &Reflection::SetInt32))(
          &message, &field, value.get<int32_t>());
    }
  }
  return true;
}

void FillField(const Model& model, const Json& formula,
               const FieldDescriptor& field, Message& message) {
  const Json value = model.Value(formula);
  // Only a formula that says None may give it. From any other it is a failure.
  bool stored = value.is_null() && absl::StrContains(formula.dump(), "None");
  if (!value.is_null() && value.is_array() == field.is_repeated()) {
    stored = value.size() <= kMaxWidth;
    for (const Json& each : value.is_array() ? value : Json::array({value})) {
      stored = stored && Store(field, each, message);
    }
  }
  if (stored) return;
  const std::string stated = model.Stated(formula);
  model.answer().Refuse(stated.empty() ? "the config" : stated + ", which",
                        " gives no valid ", field.name(),
                        " for the encoding of ", model.type());
}

}  // namespace

void FillIn(const Model& model, const Json& fields, Message& message) {
  const auto& reflection = *message.GetReflection();
  for (const auto& [name, formula] : fields.items()) {
    const FieldDescriptor* field =
        message.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr) continue;
    if (field->message_type() == nullptr) {
      FillField(model, formula, *field, message);
    } else if (field->is_repeated()) {
      for (const Json& each : formula) {
        FillIn(model, each, *reflection.AddMessage(&message, field));
      }
    } else if (!formula.contains("if") || model.Holds(formula["if"])) {
      FillIn(model, formula, *reflection.MutableMessage(&message, field));
    }
  }
}

v1::EncodingSpec WithLength(v1::EncodingSpec spec, int64_t length) {
  if (spec.has_grid()) {
    for (v1::GridAxis& axis : *spec.mutable_grid()->mutable_axes()) {
      if (axis.normalize() && !axis.has_length()) axis.set_length(length);
    }
  } else if (const FieldDescriptor* field = ScalingField(spec.rotary())) {
    Message& scaling = *v1::RotarySpec::GetReflection()->MutableMessage(
        spec.mutable_rotary(), field);
    if (const auto* seq_len =
            scaling.GetDescriptor()->FindFieldByName("seq_len")) {
      scaling.GetReflection()->SetInt64(&scaling, seq_len, length);
    }
  }
  return spec;
}

absl::StatusOr<v1::WaveDescription> DescribeWaves(
    const v1::EncodingSpec& spec) {
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec checked, CheckedSpec::Create(spec));
  POSENC_ASSIGN_OR_RETURN(const auto encoding, checked.Plan());
  v1::EncodingDescription description;
  encoding->Describe(description);
  return description.waves();
}

}  // namespace posenc::models
