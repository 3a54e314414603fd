#include "tests/fuzz/messages.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/base/limits.h"
#include "core/formats/header_bytes.h"
#include "google/protobuf/text_format.h"
#include "tests/support/random_specs.h"

namespace posenc::fuzz {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;
using ::google::protobuf::Reflection;

constexpr auto kEdgeIntegers = std::to_array<int64_t>(
    {0, 64, 257, 4096, kMaxWidth, int64_t{1} << 24, int64_t{1} << 31,
     int64_t{1} << 32, int64_t{1} << 40, kMaxPosition, int64_t{1} << 62,
     std::numeric_limits<int64_t>::min()});

constexpr auto kEdgeReals = std::to_array<double>(
    {0, 0.5, 1, 2, std::numbers::pi, 1e4, 65504, 0x1p53, 1e-9, 1e9, 1e-30, 1e30,
     1e-300, std::numeric_limits<double>::denorm_min(),
     std::numeric_limits<double>::max(),
     std::numeric_limits<double>::infinity(),
     std::numeric_limits<double>::quiet_NaN()});

constexpr auto kNames =
    std::to_array<const char*>({"text", "image", "new", "", "..", "a/b"});

int64_t NewInteger(Mutation& mutation) {
  if (!mutation.OneIn(3)) return static_cast<int64_t>(mutation.Below(12)) - 1;
  const uint64_t near = mutation.Pick(kEdgeIntegers) + mutation.Below(3) - 1;
  return static_cast<int64_t>(mutation.OneIn(5) ? -near : near);
}

double NewReal(Mutation& mutation) {
  double value = mutation.Pick(kEdgeReals);
  if (mutation.OneIn(4)) {
    value = std::pow(10.0, static_cast<double>(mutation.Below(81)) - 40);
  }
  if (mutation.OneIn(4)) {
    value = std::nextafter(value, mutation.OneIn(2) ? 0 : HUGE_VAL);
  }
  return mutation.OneIn(5) ? -value : value;
}

// One value of a field: its only one, or an element of a list.
class Slot {
 public:
  Slot(Message& message, const FieldDescriptor* field, Mutation& mutation)
      : message_(&message), field_(field), fields_(message.GetReflection()) {
    if (!field->is_repeated()) return;
    const int size = fields_->FieldSize(message, field);
    index_ = static_cast<int>(mutation.Below(size + 1));
    is_new_ = index_ == size;
  }

  void Mutate(Mutation& mutation) {
    using R = Reflection;
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return Put(&R::SetInt32, &R::SetRepeatedInt32, &R::AddInt32,
                   NewInteger(mutation));
      case FieldDescriptor::CPPTYPE_INT64:
        return Put(&R::SetInt64, &R::SetRepeatedInt64, &R::AddInt64,
                   NewInteger(mutation));
      case FieldDescriptor::CPPTYPE_UINT64:
        return Put(&R::SetUInt64, &R::SetRepeatedUInt64, &R::AddUInt64,
                   NewInteger(mutation));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Put(&R::SetDouble, &R::SetRepeatedDouble, &R::AddDouble,
                   NewReal(mutation));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return Put(&R::SetFloat, &R::SetRepeatedFloat, &R::AddFloat,
                   NewReal(mutation));
      case FieldDescriptor::CPPTYPE_BOOL:
        return Put(&R::SetBool, &R::SetRepeatedBool, &R::AddBool,
                   mutation.OneIn(2));
      case FieldDescriptor::CPPTYPE_ENUM:
        return Put(&R::SetEnumValue, &R::SetRepeatedEnumValue, &R::AddEnumValue,
                   mutation.Below(field_->enum_type()->value_count()));
      case FieldDescriptor::CPPTYPE_STRING:
        return MutateString(mutation);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return MutateMessage(Child(), mutation);
      default:
        return;
    }
  }

 private:
  template <typename T, typename Value>
  void Put(void (Reflection::*set)(Message*, const FieldDescriptor*, T) const,
           void (Reflection::*set_at)(Message*, const FieldDescriptor*, int, T)
               const,
           void (Reflection::*add)(Message*, const FieldDescriptor*, T) const,
           Value value) {
    if (index_ < 0 || is_new_) {
      (fields_->*(is_new_ ? add : set))(message_, field_,
                                        static_cast<T>(value));
    } else {
      (fields_->*set_at)(message_, field_, index_, static_cast<T>(value));
    }
  }

  void MutateString(Mutation& mutation) {
    if (index_ >= 0) {
      return fields_->AddString(message_, field_,
                                std::string(mutation.Pick(kNames)));
    }
    std::string text = fields_->GetString(*message_, field_);
    const size_t size = text.size();
    if (field_->type() == FieldDescriptor::TYPE_BYTES) {
      mutation.mutate_bytes(text);
      if (!mutation.OneIn(4)) text.resize(size);  // A chunk's size is checked.
    } else if (mutation.OneIn(2)) {
      text = mutation.Pick(kNames);
    } else {
      mutation.mutate_bytes(text);
    }
    fields_->SetString(message_, field_, std::move(text));
  }

  Message& Child() {
    if (index_ < 0) return *fields_->MutableMessage(message_, field_);
    if (is_new_) return *fields_->AddMessage(message_, field_);
    return *fields_->MutableRepeatedMessage(message_, field_, index_);
  }

  Message* message_;
  const FieldDescriptor* field_;
  const Reflection* fields_;
  int index_ = -1;  // In a list.
  bool is_new_ = false;
};

}  // namespace

void ParseText(const std::string& text, Message& message) {
  Require(google::protobuf::TextFormat::ParseFromString(text, &message),
          "a seed is sound", text);
}

void MutateMessage(Message& message, Mutation& mutation) {
  const auto* const type = message.GetDescriptor();
  if (type->field_count() == 0) return;
  std::vector<const FieldDescriptor*> present;
  message.GetReflection()->ListFields(message, &present);
  if (!present.empty() && mutation.OneIn(16)) {
    return message.GetReflection()->ClearField(&message,
                                               mutation.Pick(present));
  }
  // A field that is not set often displaces one that is, so it is tried less.
  const FieldDescriptor* field =
      type->field(static_cast<int>(mutation.Below(type->field_count())));
  if (!present.empty() && !mutation.OneIn(field->message_type() ? 6 : 2)) {
    field = mutation.Pick(present);
  }
  Slot(message, field, mutation).Mutate(mutation);
}

std::vector<std::string> WireDictionary() {
  std::vector<std::string> words = {"\4text", "\5image",
                                    std::string(9, '\xFF') + '\1'};
  for (const int64_t integer : kEdgeIntegers) {
    words.push_back(EncodeLength(integer, 8));
  }
  for (const double real : kEdgeReals) {
    words.emplace_back(reinterpret_cast<const char*>(&real), sizeof(real));
  }
  return words;
}

std::vector<v1::EncodingSpec> SeedSpecs() {
  std::vector<v1::EncodingSpec> specs;
  RandomSpecs random(1);
  for (int i = 0; i < 6; ++i) {
    specs.insert(specs.end(), {random.Sinusoidal(8), random.Alibi()});
  }
  for (const char* text : {
           "grid {axes {dim: 4 length: 3} axes {dim: 2 length: 2 normalize: "
           "true} channel_order: [1, 0] class_rows: 1}",
           "t5_buckets {stack: T5_STACK_ENCODER}",
           "alibi {heads: 3 compatibility: COMPATIBILITY_FALCON_BFLOAT16}",
           "learned {name: 'text' past_end: PAST_END_CLAMP}",
           "learned {name: 'text' raw_tensor: TENSOR_ROLE_TOKEN}",
           "learned {name: 'image' past_end: PAST_END_INTERPOLATE "
           "resampling {shape: [3, 5]}}",
       }) {
    ParseText(text, specs.emplace_back());
  }
  for (const std::string scaling : {
           "rotary_dim: 4 rotary_start: 2",
           "compatibility: COMPATIBILITY_TRANSFORMERS_FLOAT32",
           "axes {split: AXIS_SPLIT_SECTIONS pairs: [2, 1, 1]}",
           "linear {factor: 2}",
           "dynamic {factor: 2 max_length: 8 seq_len: 20}",
           ("llama3 {factor: 8 original_length: 512 low_freq_factor: 1 "
            "high_freq_factor: 4}"),
           "yarn {factor: 4 original_length: 512}",
           ("longrope {factor: 2 original_length: 8 short_factors: [1, 1, 1, "
            "1] "
            "long_factors: [1, 2, 3, 4] seq_len: 9}"),
           "proportional {turning_pairs: 2}",
           "frequencies {values: [1, 0.5, 0, 3]}",
       }) {
    ParseText("rotary {head_dim: 8 pairing: PAIRING_HALF " + scaling + "}",
              specs.emplace_back());
  }
  return specs;
}

}  // namespace posenc::fuzz
