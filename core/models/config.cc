#include "core/models/config.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/formats/json/parse.h"

namespace posenc::models {
namespace {

using Json = nlohmann::json;

// `value` as printable ASCII of bounded length.
std::string ShortText(const Json& value) {
  if (IsConflictingDuplicate(value)) return "given twice";
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    return std::isnan(value.get<double>()) ? "NaN"
           : value > 0                     ? "Infinity"
                                           : "-Infinity";
  }
  constexpr size_t kMaxLength = 80;
  std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  if (text.size() > kMaxLength) text.replace(kMaxLength, text.size(), "...");
  return Printable(text);
}

template <typename T>
Json JsonOrNull(const std::optional<T>& value) {
  return value.has_value() ? Json(*value) : Json();
}

}  // namespace

bool Range::Contains(const Json& value) const {
  return value.is_number() && value.get<double>() >= min &&
         value.get<double>() <= max;
}

std::string Range::InWords() const {
  return absl::StrCat(" from ", FormatReal(min), " to ", FormatReal(max));
}

Answer::Answer() = default;
Answer::~Answer() = default;

bool Answer::AssumedDefault(const Key& key) const {
  const auto& assumed = response_.defaults_applied();
  return std::any_of(assumed.begin(), assumed.end(), [&](const auto& entry) {
    return entry.key() == key.path();
  });
}

void Answer::AddNote(const std::string& note) {
  const auto& notes = response_.notes();
  if (std::find(notes.begin(), notes.end(), note) == notes.end()) {
    response_.add_notes(note);
  }
}

Key::Key(const Json& config, Answer& answer)
    : value_(&config), answer_(&answer) {}

Key Key::operator[](absl::string_view name) const {
  Key member = *this;
  member.value_ = nullptr;
  if (name.empty()) {
    member.path_.clear();
    return member;
  }
  absl::StrAppend(&member.path_, path_.empty() ? "" : ".",
                  Printable(name.substr(0, 80)));
  if (IsObject()) {
    const auto found = value_->find(std::string{name});
    if (found != value_->end()) member.value_ = &*found;
  }
  return member;
}

Key Key::ReportingTo(Answer& answer) const {
  Key other = *this;
  other.answer_ = &answer;
  return other;
}

Key Key::OrAssume(const Json& fallback) const {
  if (present() || fallback.is_null()) return *this;
  Key assumed = *this;
  assumed.value_ = &answer_->assumed_.emplace_back(fallback);
  assumed.assumed_ = true;
  return assumed;
}

bool Key::present() const { return value_ != nullptr && !value_->is_null(); }

bool Key::is_list() const { return present() && value_->is_array(); }

bool Key::is_object() const { return present() && value_->is_object(); }

std::string Key::Stated() const {
  if (value_ == nullptr) return absl::StrCat(path_, " is not set");
  return absl::StrCat(path_, assumed_ ? " defaults to " : " is ",
                      ShortText(*value_));
}

std::vector<std::string> Key::Names() const {
  std::vector<std::string> names;
  if (!IsObject()) return names;
  for (const auto& member : value_->items()) {
    if (!member.value().is_null()) names.push_back(member.key());
  }
  return names;
}

std::vector<std::string> Key::UnreadNames() const {
  std::vector<std::string> names = Names();
  std::erase_if(names, [&](const std::string& name) {
    return answer_->understood_.contains(&value_->at(name));
  });
  return names;
}

Json Key::Value(const Json& fallback) const {
  if (fallback.is_boolean()) return Flag(fallback.get<bool>());
  if (!present() && fallback.is_null()) return {};
  const Json* value = Read(fallback);
  if (value == nullptr) return fallback;
  if (IsConflictingDuplicate(*value)) RefuseKind("given once");
  if (value->is_number_float() && !std::isfinite(value->get<double>())) {
    RefuseKind("a finite number");
  }
  if (fallback.is_number() && value->is_string()) RefuseKind("a number");
  // Formulas copy lists, once for each layer.
  if (value->size() <= kMaxWidth) return *value;
  RefuseKind(absl::StrCat("a list of at most ", kMaxWidth, " entries"));
  return fallback;
}

bool Key::Flag(bool fallback) const {
  const Json* value = Read(fallback);
  if (value == nullptr) return fallback;
  if (value->is_boolean()) return value->get<bool>();
  RefuseKind("true or false");
  return fallback;
}

std::string Key::Text(std::optional<absl::string_view> fallback) const {
  std::string otherwise(fallback.value_or(""));
  const Json* value = Read(fallback.has_value() ? Json(otherwise) : Json());
  if (value == nullptr) return otherwise;
  if (value->is_string()) return value->get<std::string>();
  RefuseKind("a string");
  return otherwise;
}

int64_t Key::Integer(Range range, std::optional<int64_t> fallback) const {
  if (const Json* value = Read(JsonOrNull(fallback))) {
    if (range.Contains(*value) && *value == std::floor(value->get<double>())) {
      return value->get<int64_t>();
    }
    RefuseKind(absl::StrCat("a whole number", range.InWords()));
  }
  return fallback.value_or(range.min);
}

double Key::Real(Range range, std::optional<double> fallback) const {
  if (const Json* value = Read(JsonOrNull(fallback))) {
    if (range.Contains(*value)) return value->get<double>();
    RefuseKind(absl::StrCat("a number", range.InWords()));
  }
  return fallback.value_or(range.min);
}

std::vector<std::string> Key::Texts() const {
  std::vector<std::string> values;
  for (const Key& element : Elements()) values.push_back(element.Text());
  return values;
}

std::vector<int64_t> Key::Integers(Range range) const {
  std::vector<int64_t> values;
  for (const Key& each : Elements()) values.push_back(each.Integer(range));
  return values;
}

std::vector<double> Key::Reals(Range range) const {
  std::vector<double> values;
  for (const Key& element : Elements()) values.push_back(element.Real(range));
  return values;
}

bool Key::Equals(const Key& other) const {
  return present() && other.present() && *value_ == *other.value_;
}

bool Key::Says(absl::string_view text) const {
  return present() && *value_ == std::string{text};
}

bool Key::Equals(double number) const {
  if (!present()) return false;
  return value_->is_boolean() ? value_->get<bool>() == number
                              : *value_ == number;
}

void Key::MustAgree(double actual, absl::string_view what) const {
  Skip();
  if (!present() || Equals(actual)) return;
  const std::string shown = value_->is_boolean() && (actual == 0 || actual == 1)
                                ? ShortText(actual == 1)
                                : FormatReal(actual);
  answer_->Refuse(Stated(), ", but the model ignores that key, and ", what,
                  " is ", shown, "; remove the key, or ", kByHand);
}

void Key::Skip() const { answer_->understood_.insert(value_); }

const Json* Key::Read(const Json& fallback) const {
  if (!present() && fallback.is_null()) {
    answer_->Refuse(Stated(), ", but it is required");
    return nullptr;
  }
  if (listed_) {
    Skip();
    v1::ResolveModelResponse& response = answer_->response_;
    auto& list = present() && !assumed_ ? *response.mutable_keys_read()
                                        : *response.mutable_defaults_applied();
    if (std::none_of(list.begin(), list.end(),
                     [&](const auto& entry) { return entry.key() == path_; })) {
      v1::ConfigValue& entry = *list.Add();
      entry.set_key(path_);
      entry.set_value(ShortText(present() ? *value_ : fallback));
    }
  }
  return present() ? value_ : nullptr;
}

std::vector<Key> Key::Elements() const {
  std::vector<Key> elements;
  const Json* list = Read(Json());
  if (list == nullptr) return elements;
  if (!list->is_array() || std::ssize(*list) > kMaxWidth) {
    RefuseKind(absl::StrCat("a list of at most ", kMaxWidth, " entries"));
    return elements;
  }
  for (const Json& value : *list) {
    Key element(value, *answer_);
    element.path_ = absl::StrCat(path_, "[", elements.size(), "]");
    element.listed_ = false;
    elements.push_back(std::move(element));
  }
  return elements;
}

bool Key::IsObject() const {
  if (present() && !value_->is_object()) RefuseKind("an object");
  return present() && value_->is_object();
}

void Key::RefuseKind(absl::string_view wanted) const {
  if (!answer_->status().ok()) return;
  if (IsConflictingDuplicate(*value_)) {
    answer_->Refuse(Stated(), ", with different values; keep one");
  } else {
    answer_->Refuse(path_.empty() ? "the config" : "", Stated(),
                    ", but it must be ", wanted);
  }
}

Key OneOf(std::initializer_list<Key> spellings) {
  const Key* chosen = spellings.begin();
  for (const Key& key : spellings) {
    if (!chosen->present()) {
      if (!key.path().empty()) chosen = &key;
    } else if (key.present() && &key != chosen) {
      key.Skip();
      if (!key.Equals(*chosen)) {
        key.answer().Refuse(chosen->Stated(), " but ", key.Stated(),
                            "; they conflict, so keep only the right one");
      }
    }
  }
  return *chosen;
}

}  // namespace posenc::models
