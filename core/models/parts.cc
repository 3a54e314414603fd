#include "core/models/parts.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace posenc::models {
namespace {

// The layer type of a wrapper's own encoding, if a part is its default.
constexpr absl::string_view kWrapper = "wrapper";

void ResolveEntry(v1::ConfigFormat format, const std::string& type, Json entry,
                  const Key& config, const Choice& choice);

// Splits "vision.full_attention" after its first word.
std::pair<std::string, Choice> Descend(Choice choice) {
  const std::pair<std::string, std::string> words =
      absl::StrSplit(choice.layer_type, absl::MaxSplits('.', 1));
  choice.layer_type = words.second;
  return {words.first, choice};
}

// A wrapper that is not in the catalog may change what its parts do. So a part
// is answered for only if the request names it.
void ResolveUnknown(v1::ConfigFormat format, const std::string& type,
                    const Key& config, const Choice& choice) {
  std::vector<std::string> parts;
  for (const std::string& name : config.Names()) {
    if (!absl::EndsWith(name, "_config") || !config[name].is_object() ||
        !config[name]["model_type"].present()) {
      continue;
    }
    const std::string part(absl::StripSuffix(name, "_config"));
    if (const auto [chosen, rest] = Descend(choice); chosen == part) {
      config.answer().Note(
          "This is what the part does by itself. Its wrapper, ",
          Quote(type.substr(0, 80)), ", is not in the catalog.");
      return ResolveType(format, config[name]["model_type"].Text(),
                         config[name], rest);
    }
    if (parts.size() < 8) parts.push_back(Printable(part.substr(0, 40)));
  }
  config.answer().Refuse(
      config.path().empty() ? "the model" : config["model_type"].path(), " is ",
      Quote(type.substr(0, 80)),
      ", which is not in the catalog (`posenc models`), and a guess could be "
      "silently wrong; ",
      parts.empty() ? ""
                    : absl::StrCat("set layer_type to one of its parts (",
                                   absl::StrJoin(parts, ", "), "), or "),
      "measure the loaded model with posenc.torch.detect, or ", kByHand);
}

// A setting of the text model at the top level is either a copy or a mistake:
// the model reads only the nested one.
void CheckOuterKeys(const Json& wrapper, const Json& part, const Key& config) {
  const Key text = config[TextField(part, "key")];
  for (const std::string& name : config.Names()) {
    const bool concerns_text =
        IsPositionKey(name) ||
        (!text.present() && (name == "hidden_size" || name == "head_dim"));
    if (!concerns_text || config[name].Equals(text[name]) ||
        config[name].Equals(0) || Lists(Field(wrapper, "known"), name)) {
      continue;
    }
    if (part.contains("flat")) {  // The copy may be in another spelling.
      Answer outer;
      ResolveType(v1::CONFIG_FORMAT_TRANSFORMERS, TextField(part, "type"),
                  config.ReportingTo(outer), {});
      if (outer.status().ok() &&
          outer.response().spec().SerializeAsString() ==
              config.answer().response().spec().SerializeAsString()) {
        return;
      }
    }
    return config.answer().Refuse(
        config[name].Stated(), " but ", text[name].Stated(),
        ", and the model reads only the second; move the key into ",
        text.path(), ", or remove it");
  }
}

void ResolvePart(const Json& part, const Key& config, const Choice& choice) {
  constexpr v1::ConfigFormat kFormat = v1::CONFIG_FORMAT_TRANSFORMERS;
  Key nested = config[TextField(part, "key")];
  if (!nested.present() && part.contains("flat")) {
    nested = config;
  } else if (!nested.present() && part.contains("required")) {
    return config.answer().Refuse(nested.Stated(), ", but it is required");
  }
  const std::string usual = TextField(part, "type");
  std::string type = usual;
  if (part.contains("open")) {
    type = usual.empty() ? nested["model_type"].Text()
                         : nested["model_type"].Text(usual);
  }
  const Json* const found = FindEntry(kFormat, type);
  if (found == nullptr || found->contains("same_as")) {
    return ResolveType(kFormat, type, nested, choice);
  }
  Json entry = *found;
  if (part.contains("defaults")) {
    entry["defaults"].merge_patch(part["defaults"]);
  }
  ResolveEntry(kFormat, type, std::move(entry), nested, choice);
}

void ListParts(const Json& entry, const Key& config,
               const std::string& chosen) {
  v1::ResolveModelResponse& response = config.answer().response();
  const auto add = [&](const std::string& name) {
    if (name != chosen &&
        !absl::c_linear_search(response.layer_types(), name)) {
      response.add_layer_types(name);
    }
  };
  for (const auto& [name, part] : Field(entry, "parts").items()) {
    if (config[TextField(part, "key")].present() ||
        !part.contains("required")) {
      add(name);
    }
  }
  if (entry.contains("default_part") && entry.contains("encodings")) {
    add(std::string{kWrapper});
  }
}

void ResolveEntry(v1::ConfigFormat format, const std::string& type, Json entry,
                  const Key& config, const Choice& choice) {
  const Json& parts = Field(entry, "parts");
  const std::string usual = TextField(entry, "default_part");
  auto [name, rest] = Descend(choice);
  if (!parts.contains(name) && (name != kWrapper || usual.empty())) {
    name = usual;
    rest = choice;
  }
  if (name == usual) ListParts(entry, config, usual);
  if (parts.contains(name)) {
    ResolvePart(parts[name], config, rest);
    if (name == "text" && (config[TextField(parts[name], "key")].present() ||
                           !parts[name].contains("flat"))) {
      CheckOuterKeys(entry, parts[name], config);
    } else if (name == usual && name != "text") {
      config.answer().Note("This answer is for the ", name, " part of ", type,
                           ".");
    }
    return;
  }
  if (entry.contains("refusal") || !entry.contains("encodings")) {
    return config.answer().Refuse(
        "the encoding of ", type,
        " is not known: ", entry.value("refusal", "only its parts have one"),
        "; ", kByHand);
  }
  const std::string prefix = format == v1::CONFIG_FORMAT_GGUF ? type + "." : "";
  ResolveLayers(Model(type, std::move(entry), config, prefix), rest);
}

}  // namespace

void ResolveType(v1::ConfigFormat format, const std::string& type,
                 const Key& config, const Choice& choice) {
  const Json* const found = FindEntry(format, type);
  if (found == nullptr) return ResolveUnknown(format, type, config, choice);
  Json entry = *found;
  if (const std::string same = TextField(entry, "same_as"); !same.empty()) {
    config.answer().Note(type, " has the encoding of ", same, ".");
    entry = *FindEntry(format, same);
    entry.merge_patch(*found);
  }
  ResolveEntry(format, type, std::move(entry), config, choice);
}

}  // namespace posenc::models
