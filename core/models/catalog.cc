#include "core/models/catalog.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace posenc::models {
namespace {

const Json& Catalog() {
  static const auto* const catalog = new Json(Json::parse(
#include "catalog.inc"
      ));
  return *catalog;
}

const Json& SectionOf(v1::ConfigFormat format) {
  return Field(Catalog(),
               absl::AsciiStrToLower(absl::StripPrefix(
                   v1::ConfigFormat_Name(format), "CONFIG_FORMAT_")));
}

// Adds the kinds that `entry` has in any of its cases.
void CollectKinds(const Json& entry, std::set<v1::EncodingKind>& kinds) {
  for (const Json& encoding : Field(entry, "encodings")) {
    kinds.insert(KindOf(encoding));
  }
  for (const Json& patch : Field(entry, "cases")) CollectKinds(patch, kinds);
  kinds.erase(v1::ENCODING_KIND_UNSPECIFIED);
}

}  // namespace

const Json* FindEntry(v1::ConfigFormat format, absl::string_view name) {
  const Json& entry = Field(SectionOf(format), name);
  return entry.is_null() ? nullptr : &entry;
}

const Json& Field(const Json& object, absl::string_view name) {
  static const auto* const missing = new Json;
  const auto found = object.find(std::string{name});
  return found == object.end() ? *missing : *found;
}

std::string TextField(const Json& object, absl::string_view name) {
  const Json& value = Field(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

bool IsLayerType(absl::string_view name) {
  return Lists(Field(Catalog(), "layer_types"), name);
}

bool Lists(const Json& list, absl::string_view text) {
  return std::find(list.begin(), list.end(), std::string{text}) != list.end();
}

v1::EncodingKind KindOf(const Json& object) {
  v1::EncodingKind kind = v1::ENCODING_KIND_UNSPECIFIED;
  const bool known = v1::EncodingKind_Parse(
      "ENCODING_KIND_" + absl::AsciiStrToUpper(TextField(object, "kind")),
      &kind);
  return known ? kind : v1::ENCODING_KIND_UNSPECIFIED;
}

v1::ListModelsResponse ListCatalog() {
  v1::ListModelsResponse response;
  for (int number = 1; number <= v1::ConfigFormat_MAX; ++number) {
    const auto format = static_cast<v1::ConfigFormat>(number);
    for (const auto& [name, entry] : SectionOf(format).items()) {
      if (absl::StrContains(name, '/')) continue;  // Only a wrapper's part.
      v1::CatalogEntry& listed = *response.add_models();
      listed.set_name(name);
      listed.set_format(format);
      const Json* const same = FindEntry(format, TextField(entry, "same_as"));
      const Json& own = same != nullptr ? *same : entry;
      std::set<v1::EncodingKind> kinds;
      CollectKinds(own, kinds);
      for (const v1::EncodingKind kind : kinds) listed.add_kinds(kind);
      for (const auto& part : Field(own, "parts").items()) {
        listed.add_parts(part.key());
      }
      if (!own.contains("default_part")) {
        listed.set_refusal(TextField(own, "refusal"));
      }
    }
  }
  return response;
}

}  // namespace posenc::models
