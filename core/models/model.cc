#include "core/models/model.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace posenc::models {
namespace {

// What different formats and models call the width and the number of heads.
constexpr absl::string_view kSizeKeys[] = {
    "hidden_size", "num_attention_heads", "dim", "n_heads", "n_embd", "n_head"};

}  // namespace

Model::Model(std::string type, Json entry, Key config, std::string prefix)
    : type_(std::move(type)),
      entry_(std::move(entry)),
      config_(std::move(config)),
      prefix_(std::move(prefix)) {
  // A case may bring cases of its own.
  while (entry_.contains("cases")) {
    RefuseValuesNotMeasured();
    const Json cases = entry_["cases"];
    entry_.erase("cases");
    for (const auto& [condition, patch] : cases.items()) {
      if (!Holds(condition)) continue;
      entry_.merge_patch(patch);
      // They are patches too, and merging would drop their nulls.
      if (patch.contains("cases")) entry_["cases"] = patch["cases"];
      break;
    }
  }
  RefuseValuesNotMeasured();
}

Model Model::ReportingTo(Answer& answer) const {
  Model other = *this;
  other.config_ = config_.ReportingTo(answer);
  return other;
}

void Model::Define(const std::string& name, Json value) {
  variables_[name] = std::move(value);
}

Key Model::KeyNamed(absl::string_view name) const {
  if (!prefix_.empty()) {
    const bool is_tensor = absl::EndsWith(name, ".weight");
    return config_[absl::StrCat(is_tensor ? "" : prefix_, name)];
  }
  Key key = config_;
  for (const absl::string_view step : absl::StrSplit(name, '.')) {
    key = key[step];
  }
  return OneOf({config_[TextField(Field(entry_, "aliases"), name)], key});
}

Json Model::ValueOfName(absl::string_view name, bool keeps_null) const {
  if (const Json& value = Field(variables_, name); !value.is_null()) {
    return value;
  }
  const Key key = KeyNamed(name);
  if (keeps_null && key.is_null()) return {};
  const Json& item = Field(Field(entry_, "lists"), name);
  if (key.present() || item.is_null()) {
    return key.Value(Field(Field(entry_, "defaults"), name));
  }
  const Json layer = variables_["layer"];
  const int64_t count = Integer(Field(Field(entry_, "layers"), "count"),
                                {1, kMaxLayers}, "the number of layers");
  Json list = Json::array();
  for (int i = 0; i < count; ++i) {
    variables_["layer"] = i;
    list.push_back(Value(item));
  }
  variables_["layer"] = layer;
  return variables_[std::string{name}] = list;
}

Json Model::Value(const Json& formula) const {
  if (!formula.is_string()) return formula;
  return Evaluate(formula.get_ref<const std::string&>(),
                  [&](absl::string_view name, bool keeps_null) {
                    return ValueOfName(name, keeps_null);
                  });
}

int64_t Model::Integer(const Json& formula, Range range,
                       absl::string_view what) const {
  const Json value = Value(formula);
  if (range.Contains(value) && value == std::floor(value.get<double>())) {
    return value.get<int64_t>();
  }
  RefuseValue(formula, what, "a whole number" + range.InWords());
  return static_cast<int64_t>(range.min);
}

double Model::Real(const Json& formula, Range range,
                   absl::string_view what) const {
  const Json value = Value(formula);
  if (range.Contains(value)) return value.get<double>();
  RefuseValue(formula, what, "a number" + range.InWords());
  return range.min;
}

void Model::CollectKeys(const Json& formula,
                        std::vector<std::string>& names) const {
  if (formula.is_structured()) {
    for (const Json& member : formula) CollectKeys(member, names);
  } else if (formula.is_string()) {
    Evaluate(formula.get_ref<const std::string&>(),
             [&](absl::string_view name, bool keeps_null) {
               Json value = ValueOfName(name, keeps_null);
               if (Field(variables_, name).is_null() &&
                   !(keeps_null && value.is_null()) &&
                   !absl::c_linear_search(names, name)) {
                 names.emplace_back(name);
               }
               return value;
             });
  }
}

std::string Model::Stated(const Json& formula) const {
  std::vector<std::string> names;
  CollectKeys(formula, names);
  return absl::StrJoin(names, " and ", [&](std::string* out, const auto& name) {
    const Json& fallback = Field(Field(entry_, "defaults"), name);
    *out += KeyNamed(name).OrAssume(fallback).Stated();
  });
}

void Model::RefuseValue(const Json& formula, absl::string_view what,
                        absl::string_view wanted) const {
  answer().Refuse(Stated(formula), ", but ", what, " must be ", wanted);
}

void Model::RefuseValuesNotMeasured() const {
  for (const auto& [name, values] : Field(entry_, "allowed").items()) {
    const Key key = KeyNamed(name);
    // transformers takes a null for false, even where the default is true.
    if (key.is_null() && values.front() == true) {
      answer().Refuse(key.Stated(),
                      ", which readers take either way; write true or false");
    }
    if (!key.present()) continue;
    const Json value = key.Value(values.front());
    if (absl::c_linear_search(values, value)) continue;
    answer().Refuse(
        key.Stated(), ", but the encoding of ", type_, " is known only for ",
        absl::StrJoin(
            values, " and ",
            [](std::string* out, const Json& each) { *out += each.dump(); }),
        "; ", kByHand);
  }
}

void Model::RefuseForeignSizes() const {
  const auto is_own = [&](absl::string_view name) {
    const Json& aliases = Field(entry_, "aliases");
    return !Field(Field(entry_, "defaults"), name).is_null() ||
           Lists(aliases, name);
  };
  const auto* const missing = absl::c_find_if(kSizeKeys, [&](auto name) {
    return answer().AssumedDefault(config_[name]);
  });
  if (missing == std::end(kSizeKeys)) return;
  for (const absl::string_view name : kSizeKeys) {
    if (is_own(name) || !config_[name].present()) continue;
    answer().Refuse(config_[name].Stated(), ", which ", type_,
                    " does not read, and ", config_[*missing].Stated(),
                    "; the sizes are in another format's keys, so rename them");
  }
}

void Model::RefuseUnreadKeys() const {
  RefuseForeignSizes();
  for (const std::string& name : config_.UnreadNames()) {
    const Key key = config_[name];
    // Training frameworks leave switches that are off, and factors of one.
    if (!IsPositionKey(name) || key.Equals(0) ||
        (absl::EndsWith(name, "_factor") && key.Equals(1)) ||
        Lists(Field(entry_, "known"), absl::StripPrefix(name, prefix_))) {
      continue;
    }
    return answer().Refuse(
        key.Stated(), ", which is no known setting of ", type_,
        " and may change the encoding; remove it, or ", kByHand);
  }
  const Key overrides = config_["per_layer_config"];
  const auto is_harmless = [&](const std::string& layer) {
    std::vector<std::string> settings = overrides[layer].Names();
    std::erase(settings, "sliding_window");
    return settings.empty() &&
           !absl::StrContains(Field(entry_, "layers").dump(), "sliding_window");
  };
  if (absl::c_linear_search(config_.UnreadNames(), "per_layer_config") &&
      !absl::c_all_of(overrides.Names(), is_harmless)) {
    answer().Refuse(overrides.Stated(), ", which may give layers of ", type_,
                    " encodings of their own; ", kByHand);
  }
}

bool IsPositionKey(absl::string_view name) {
  // These say which layers are rotated, not how.
  if (absl::StartsWith(name, "no_rope_layer")) return false;
  for (const absl::string_view word :
       absl::StrSplit(name, absl::ByAnyChar("_."))) {
    if (word == "rope" || word == "mrope" || word == "rotary" ||
        word == "alibi") {
      return true;
    }
  }
  return false;
}

}  // namespace posenc::models
