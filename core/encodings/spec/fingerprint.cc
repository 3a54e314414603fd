#include "core/encodings/spec/fingerprint.h"

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/encodings/spec/defaults.h"
#include "core/formats/sha256.h"

namespace posenc {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

std::string MessageText(const Message& message);

std::string DoubleText(double value) {
  if (value == 0) return "0";
  return absl::StrCat(
      absl::Hex(std::bit_cast<uint64_t>(value), absl::kZeroPad16));
}

// Element `i` of a repeated field, or the value of another.
std::string ValueText(const Message& message, const FieldDescriptor* field,
                      int i = 0) {
  const auto& from = *message.GetReflection();
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return absl::StrCat(list ? from.GetRepeatedInt32(message, field, i)
                               : from.GetInt32(message, field));
    case FieldDescriptor::CPPTYPE_INT64:
      return absl::StrCat(list ? from.GetRepeatedInt64(message, field, i)
                               : from.GetInt64(message, field));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return DoubleText(list ? from.GetRepeatedDouble(message, field, i)
                             : from.GetDouble(message, field));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return MessageText(list ? from.GetRepeatedMessage(message, field, i)
                              : from.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_ENUM:
      return absl::StrCat(from.GetEnumValue(message, field));
    case FieldDescriptor::CPPTYPE_BOOL:
      return from.GetBool(message, field) ? "1" : "0";
    case FieldDescriptor::CPPTYPE_STRING:
      return absl::BytesToHexString(from.GetString(message, field));
    default:
      std::abort();  // A test walks the spec's fields to rule this out.
  }
}

bool IsDefault(const Message& message, const FieldDescriptor* field,
               const std::string& text) {
  const Message* defaults = DefaultsOf(message.GetDescriptor());
  if (defaults != nullptr &&
      defaults->GetReflection()->HasField(*defaults, field)) {
    return text == ValueText(*defaults, field);
  }
  return !field->has_presence() && text == "0";  // That is, -0.
}

std::string MessageText(const Message& message) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);  // In the order of their numbers.
  std::string text = "{";
  for (const FieldDescriptor* field : fields) {
    std::string value;
    if (field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        absl::StrAppend(&value, i == 0 ? "[" : ",",
                        ValueText(message, field, i));
      }
      value += "]";
    } else {
      value = ValueText(message, field);
      if (IsDefault(message, field, value)) continue;
    }
    absl::StrAppend(&text, field->number(), "=", value, ";");
  }
  return text + "}";
}

}  // namespace

std::string Fingerprint(const v1::EncodingSpec& spec, int revision) {
  // A stored table counts by its digest, wherever it is kept.
  v1::EncodingSpec content = spec;
  if (content.has_learned()) {
    content.mutable_learned()->clear_name();
    content.mutable_learned()->clear_version();
  }
  return Sha256::Of(absl::StrCat("posenc.v1/", revision, MessageText(content)));
}

}  // namespace posenc
