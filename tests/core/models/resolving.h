// Shorthands for the tests of ResolveModel.

#ifndef POSENC_TESTS_CORE_MODELS_RESOLVING_H_
#define POSENC_TESTS_CORE_MODELS_RESOLVING_H_

#include <map>
#include <optional>
#include <string>

#include "absl/strings/str_join.h"
#include "core/models/resolve.h"
#include "tests/support/matchers.h"

namespace posenc {

inline absl::StatusOr<v1::ResolveModelResponse> ResolveText(
    const std::string& text, const std::string& layer_type = "") {
  v1::ResolveModelRequest request;
  request.set_config_json(text);
  request.set_layer_type(layer_type);
  return ResolveModel(request);
}

// Asks for a description, of one layer if `layer` is given.
inline absl::StatusOr<v1::ResolveModelResponse> Described(
    const std::string& text, std::optional<int> layer = {}) {
  v1::ResolveModelRequest request;
  request.set_config_json(text);
  request.set_describe(true);
  if (layer.has_value()) request.set_layer(*layer);
  return ResolveModel(request);
}

// Resolves a config of `type` with the JSON `members` besides.
inline absl::StatusOr<v1::ResolveModelResponse> Resolved(
    const std::string& type, const std::string& members = "",
    const std::string& layer_type = "") {
  return ResolveText(absl::StrCat(R"({"model_type": ")", type, "\"",
                                  members.empty() ? "" : ", ", members, "}"),
                     layer_type);
}

inline v1::RotarySpec RotaryOf(const std::string& type,
                               const std::string& members,
                               const std::string& layer_type = "") {
  return ValueOf(Resolved(type, members, layer_type)).spec().rotary();
}

inline std::string NotesOf(const v1::ResolveModelResponse& response) {
  return absl::StrJoin(response.notes(), " ");
}

inline std::map<std::string, std::string> MapOf(
    const google::protobuf::RepeatedPtrField<v1::ConfigValue>& values) {
  std::map<std::string, std::string> map;
  for (const v1::ConfigValue& value : values) map[value.key()] = value.value();
  return map;
}

// Matches a message that equals its text format.
MATCHER_P(IsProto, text, "") {
  using Message = std::decay_t<decltype(arg)>;
  *result_listener << "which is " << arg.ShortDebugString();
  return arg.SerializeAsString() == Proto<Message>(text).SerializeAsString();
}

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_MODELS_RESOLVING_H_
