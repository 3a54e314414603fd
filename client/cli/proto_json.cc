#include "client/cli/proto_json.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/json/json_text.h"
#include "core/json/parse.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace posenc::cli {

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, options)
           .ok()) {
    return "null";
  }
  return json;
}

std::string ToJsonObject(
    const std::vector<std::pair<std::string, const google::protobuf::Message*>>&
        members) {
  nlohmann::ordered_json object;
  for (const auto& [name, message] : members) {
    object[name] = nlohmann::ordered_json::parse(ToJson(*message));
  }
  return object.dump(2);
}

absl::Status FromJson(absl::string_view bytes,
                      google::protobuf::Message& message) {
  // Protobuf's parser does not say on which line the syntax is broken.
  POSENC_RETURN_IF_ERROR(ParseJson(bytes).status());
  POSENC_ASSIGN_OR_RETURN(const std::string text, DecodeJsonText(bytes));
  const auto status =
      google::protobuf::util::JsonStringToMessage(text, &message);
  if (status.ok()) return absl::OkStatus();
  const std::string problem(status.message().substr(0, 400));
  return InvalidArgument(
      "not a ", message.GetTypeName(), " (",
      absl::StrJoin(
          absl::StrSplit(problem, absl::ByAnyChar(" \n"), absl::SkipEmpty()),
          " "),
      "); proto/posenc/v1 lists its fields");
}

}  // namespace posenc::cli
