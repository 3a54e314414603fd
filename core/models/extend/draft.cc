#include "core/models/extend/draft.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/catalog.h"

namespace posenc::models {

const Json& Draft::Get(absl::string_view key) const {
  const Json* value = &json_;
  for (const absl::string_view name :
       absl::StrSplit(key, '.', absl::SkipEmpty())) {
    value = &Field(*value, name);
  }
  return *value;
}

void Draft::Set(absl::string_view key, const Json& value) {
  if (Get(key) == value) return;
  Record(key, value.dump());
  Json* place = &json_;
  for (const absl::string_view name : absl::StrSplit(key, '.')) {
    if (!place->is_object()) *place = Json::object();
    place = &(*place)[std::string{name}];
  }
  *place = value;
}

void Draft::Remove(absl::string_view key) {
  if (Get(key).is_null()) return;
  Record(key, "");
  std::vector<std::string> names = absl::StrSplit(key, '.');
  Json* place = &json_;
  for (size_t i = 0; i + 1 < names.size(); ++i) place = &(*place)[names[i]];
  place->erase(names.back());
}

void Draft::Raise(absl::string_view key, int64_t limit) {
  if (Get(key).is_number() && Get(key).get<double>() < limit) Set(key, limit);
}

void Draft::Set(const Source& source, const std::string& name,
                const Json& value) {
  const std::string key = KeyIn(source.path, name);
  const std::string alias = TextField(source.aliases, name);
  const bool has_alias =
      !alias.empty() && !Get(KeyIn(source.path, alias)).is_null();
  if (has_alias) Set(KeyIn(source.path, alias), value);
  if (!has_alias || !Get(key).is_null()) Set(key, value);
}

void Draft::Record(absl::string_view key, std::string value) {
  v1::ConfigEdit& edit = *edits_.Add();
  edit.set_file(file_);
  edit.set_key(std::string{key});
  if (!Get(key).is_null()) edit.set_old_value(Get(key).dump());
  edit.set_value(std::move(value));
}

std::string KeyIn(absl::string_view path, absl::string_view name) {
  return absl::StrCat(path, path.empty() ? "" : ".", name);
}

absl::StatusOr<std::vector<Part>> ListParts(const Json& config) {
  Choice choice = {.describe = true};
  POSENC_ASSIGN_OR_RETURN(const Resolved whole, Resolve(config, choice));
  if (whole.model.format() != v1::CONFIG_FORMAT_TRANSFORMERS) {
    return InvalidArgument(
        "only a model in transformers' format can be extended; give the one "
        "that this was converted from");
  }
  std::vector<Part> parts;
  if (!whole.type.empty()) parts.push_back({whole, choice});
  for (const std::string& name : whole.model.layer_types()) {
    choice.layer_type = name;
    const absl::StatusOr<Resolved> part = Resolve(config, choice);
    if (part.ok() && !part->type.empty()) parts.push_back({*part, choice});
  }
  if (parts.empty()) {
    return InvalidArgument(whole.model.summary(),
                           " There is nothing to extend");
  }
  return parts;
}

}  // namespace posenc::models
