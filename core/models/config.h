// Reads the keys of a config.json, and records which ones were read.

#ifndef POSENC_CORE_MODELS_CONFIG_H_
#define POSENC_CORE_MODELS_CONFIG_H_

#include <cstdint>
#include <initializer_list>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "nlohmann/json.hpp"
#include "posenc/v1/model.pb.h"

namespace posenc::models {

// The advice for a config that cannot be resolved.
inline constexpr absl::string_view kByHand =
    "give the encoding by hand with --spec";

class Key;

// Where an answer comes from.
struct Source {  // NOLINT(bugprone-exception-escape): a null json cannot throw.
  std::string type;  // Of the model, or of the wrapper's part.
  std::string path;  // Of that part's config. Empty for the top level.
  // From its entry in the catalog.
  nlohmann::json aliases;
  nlohmann::json defaults;
  nlohmann::json encoding;
};

// The answer being built, and the first reason to refuse it.
//
// A refusal does not stop the reading. A bad key yields a harmless value within
// the range that was asked for, so resolvers need no error paths.
class Answer {
 public:
  Answer();
  ~Answer();

  v1::ResolveModelResponse& response() { return response_; }
  Source& source() { return source_; }
  const absl::Status& status() const { return status_; }

  // Whether `key` is missing, and its default was used.
  bool AssumedDefault(const Key& key) const;

  void Fail(const absl::Status& status) { status_.Update(status); }

  template <typename... Parts>
  void Refuse(const Parts&... parts) {
    Fail(absl::InvalidArgumentError(absl::StrCat(parts...)));
  }

  template <typename... Parts>
  void Note(const Parts&... parts) {
    AddNote(absl::StrCat(parts...));
  }

 private:
  friend class Key;

  void AddNote(const std::string& note);

  v1::ResolveModelResponse response_;
  Source source_;
  absl::Status status_;
  std::set<const nlohmann::json*> understood_;
  std::list<nlohmann::json> assumed_;  // What Key::OrAssume() points into.
};

struct Range {
  // False for anything but a number.
  bool Contains(const nlohmann::json& value) const;

  // " from 1 to 8".
  std::string InWords() const;

  double min;
  double max;
};

// A place in a config, which may be empty. A null counts as empty. The config
// and the answer must outlive it.
//
// The typed readers list the key in the answer, or list their fallback as a
// default. They refuse a value of the wrong kind, and an empty key that has no
// fallback.
class Key {
 public:
  // The top level of `config`.
  Key(const nlohmann::json& config, Answer& answer);

  // A member of this object. An empty name gives an empty key.
  Key operator[](absl::string_view name) const;

  // This key, or if it is empty, `fallback` as its default.
  Key OrAssume(const nlohmann::json& fallback) const;

  // This key, reporting to another answer.
  Key ReportingTo(Answer& answer) const;

  bool present() const;
  bool is_null() const { return value_ != nullptr && !present(); }
  bool is_list() const;
  bool is_object() const;
  const std::string& path() const { return path_; }
  Answer& answer() const { return *answer_; }

  // "rope_scaling.factor is 8.0", for messages.
  std::string Stated() const;

  // The names of this object's members that are not null.
  std::vector<std::string> Names() const;

  // Those of Names() that nothing has read or checked.
  std::vector<std::string> UnreadNames() const;

  // A value of any kind, except that a flag's must be a flag. A missing key
  // without a fallback is null.
  nlohmann::json Value(const nlohmann::json& fallback) const;

  bool Flag(bool fallback) const;
  std::string Text(std::optional<absl::string_view> fallback = {}) const;
  int64_t Integer(Range range, std::optional<int64_t> fallback = {}) const;
  double Real(Range range, std::optional<double> fallback = {}) const;
  std::vector<std::string> Texts() const;
  std::vector<int64_t> Integers(Range range) const;
  std::vector<double> Reals(Range range) const;

  bool Equals(const Key& other) const;
  bool Says(absl::string_view text) const;
  bool Equals(double number) const;  // False is 0 and true is 1.

  // For a key that the model does not read, although it seems to set `what`.
  // Refuses it unless it is empty or equals `actual`.
  void MustAgree(double actual, absl::string_view what) const;

  // Accepts the key, whatever it holds, without listing it.
  void Skip() const;

 private:
  // Lists the key, and returns its value unless it has none to use.
  const nlohmann::json* Read(const nlohmann::json& fallback) const;
  std::vector<Key> Elements() const;
  bool IsObject() const;
  void RefuseKind(absl::string_view wanted) const;

  const nlohmann::json* value_;
  std::string path_;
  Answer* answer_;
  bool assumed_ = false;
  bool listed_ = true;  // False for the elements of a list.
};

// The first of several spellings of one setting that is present, or else the
// last that has a name. Refuses two that differ.
Key OneOf(std::initializer_list<Key> spellings);

inline constexpr Range kWidths = {1, kMaxWidth};
inline constexpr Range kLengths = {1, kMaxPosition};
inline constexpr Range kFactors = {1e-9, 1e9};

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_CONFIG_H_
