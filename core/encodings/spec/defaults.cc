#include "core/encodings/spec/defaults.h"

#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/text_format.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {
namespace {

using ::google::protobuf::Descriptor;
using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;
using DefaultsByType = absl::flat_hash_map<const Descriptor*, const Message*>;

template <typename Spec>
DefaultsByType::value_type Defaults(const char* text) {
  auto* defaults = new Spec;
  if (!google::protobuf::TextFormat::ParseFromString(text, defaults)) {
    std::abort();
  }
  return {Spec::descriptor(), defaults};
}

}  // namespace

const Message* DefaultsOf(const Descriptor* type) {
  static const auto* const all = new DefaultsByType{
      Defaults<v1::SinusoidalSpec>(
          "base: 10000 layout: LAYOUT_INTERLEAVED position_scale: 1 "
          "amplitude: 1 odd_rule: ODD_RULE_EXTRA_SINE"),
      Defaults<v1::GridSpec>("base: 10000 layout: LAYOUT_SIN_COS amplitude: 1"),
      Defaults<v1::GridAxis>("position_scale: 1 position_divisor: 1"),
      Defaults<v1::RotarySpec>(
          "base: 10000 compatibility: COMPATIBILITY_EXACT"),
      Defaults<v1::YarnScaling>("beta_fast: 32 beta_slow: 1 truncate: true"),
      Defaults<v1::ProportionalScaling>("factor: 1"),
      Defaults<v1::AlibiSpec>("max_bias: 8 compatibility: COMPATIBILITY_EXACT"),
      Defaults<v1::T5BucketsSpec>("buckets: 32 max_distance: 128"),
      Defaults<v1::LearnedSpec>("past_end: PAST_END_REFUSE"),
  };
  const auto found = all->find(type);
  return found == all->end() ? nullptr : found->second;
}

void FillDefaults(Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      FillDefaults(*reflection.MutableMessage(&message, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      FillDefaults(*reflection.MutableRepeatedMessage(&message, field, i));
    }
  }
  if (const Message* defaults = DefaultsOf(message.GetDescriptor())) {
    const std::unique_ptr<Message> filled(message.New());
    filled->CopyFrom(*defaults);
    filled->MergeFrom(message);
    reflection.Swap(&message, filled.get());
  }
}

}  // namespace posenc
