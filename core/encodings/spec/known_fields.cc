#include "core/encodings/spec/known_fields.h"

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/base/version.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace posenc {
namespace {

using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::Message;

absl::Status Unknown(absl::string_view what) {
  return InvalidArgument(
      what, ", which this server (posenc ", Version(),
      ") does not know; leave it out, or upgrade the server");
}

// `path` is empty for the request itself, and otherwise ends with a dot.
absl::Status Check(const Message& message, const std::string& path) {
  const auto& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message);
      !unknown.empty()) {
    return Unknown(absl::StrCat(
        path.empty() ? "the request" : path.substr(0, path.size() - 1),
        " has field number ", unknown.field(0).number()));
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr && field->enum_type() == nullptr) {
      continue;
    }
    const bool list = field->is_repeated();
    const int count = list ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      const std::string name = absl::StrCat(
          path, field->name(), list ? absl::StrCat("[", i, "]") : "");
      if (field->message_type() != nullptr) {
        POSENC_RETURN_IF_ERROR(
            Check(list ? reflection.GetRepeatedMessage(message, field, i)
                       : reflection.GetMessage(message, field),
                  name + "."));
        continue;
      }
      const int value = list
                            ? reflection.GetRepeatedEnumValue(message, field, i)
                            : reflection.GetEnumValue(message, field);
      if (field->enum_type()->FindValueByNumber(value) == nullptr) {
        return Unknown(absl::StrCat(name, " has the value ", value));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAllFieldsKnown(const Message& message) {
  return Check(message, "");
}

}  // namespace posenc
