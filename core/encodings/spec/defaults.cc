#include "core/encodings/spec/defaults.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/encodings/families/families.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {
namespace {

using ::google::protobuf::Descriptor;
using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;
using DefaultsByType =
    absl::flat_hash_map<const Descriptor*, std::unique_ptr<Message>>;

void AddDefaults(const Message& defaults, DefaultsByType& all) {
  std::unique_ptr<Message> copy(defaults.New());
  copy->CopyFrom(defaults);
  all[defaults.GetDescriptor()] = std::move(copy);
}

// Asks each family and each RoPE scaling for its defaults.
DefaultsByType CollectDefaults() {
  DefaultsByType all;
  const auto add = [&all](auto message) {
    SetDefaults(message);
    AddDefaults(message, all);
  };
  add(v1::GridAxis());
  add(v1::LearnedSpec());
  const auto& families =
      *v1::EncodingSpec::descriptor()->FindOneofByName("family");
  for (int i = 0; i < families.field_count(); ++i) {
    v1::EncodingSpec spec;
    v1::EncodingSpec::GetReflection()->MutableMessage(&spec, families.field(i));
    if (!spec.has_learned()) WithFamily(spec, add);
  }
  for (const RopeScaling* scaling : AllRopeScalings()) {
    v1::RotarySpec spec;
    scaling->SetDefaults(spec);
    if (const FieldDescriptor* field = ScalingField(spec)) {
      AddDefaults(v1::RotarySpec::GetReflection()->GetMessage(spec, field),
                  all);
    }
  }
  return all;
}

}  // namespace

const Message* DefaultsOf(const Descriptor* type) {
  static const auto* const all = new DefaultsByType(CollectDefaults());
  const auto found = all->find(type);
  return found == all->end() ? nullptr : found->second.get();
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
