#include "client/cli/output/proto_json.h"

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

}  // namespace posenc::cli
