// One model of the catalog, together with the config that sets its keys.

#ifndef POSENC_CORE_MODELS_MODEL_H_
#define POSENC_CORE_MODELS_MODEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/models/catalog.h"
#include "core/models/config.h"
#include "core/models/formula.h"

namespace posenc::models {

inline constexpr int kMaxLayers = 1024;

// Evaluates the formulas of an entry on a config. Like Key, it reports to the
// config's Answer, and goes on with a harmless value after a refusal.
class Model {
 public:
  // Chooses among the entry's `cases`. Every key of the config has `prefix`
  // before its name, as those of a GGUF file do.
  Model(std::string type, Json entry, Key config, std::string prefix = "");

  const std::string& type() const { return type_; }
  const Json& entry() const { return entry_; }
  const Key& config() const { return config_; }
  Answer& answer() const { return config_.answer(); }

  // The same model, reporting to another answer.
  Model ReportingTo(Answer& answer) const;

  // Gives a name that is not a key a value, for the formulas that follow.
  void Define(const std::string& name, Json value);

  // The value of a formula. Anything but text stands for itself.
  Json Value(const Json& formula) const;
  bool Holds(const Json& formula) const { return IsTruthy(Value(formula)); }

  // These refuse a value of another kind, which they call `what`.
  int64_t Integer(const Json& formula, Range range,
                  absl::string_view what) const;
  double Real(const Json& formula, Range range, absl::string_view what) const;

  // "hidden_size is 64 and head_dim is not set": the keys behind a formula, or
  // behind all those in an object.
  std::string Stated(const Json& formula) const;

  // Refuses keys that would or might change the encoding unnoticed.
  void RefuseUnreadKeys() const;

 private:
  Key KeyNamed(absl::string_view name) const;
  Json ValueOfName(absl::string_view name, bool keeps_null) const;
  void CollectKeys(const Json& formula, std::vector<std::string>& names) const;
  void RefuseValue(const Json& formula, absl::string_view what,
                   absl::string_view wanted) const;
  void RefuseValuesNotMeasured() const;
  void RefuseForeignSizes() const;

  std::string type_;
  Json entry_;
  Key config_;
  std::string prefix_;
  // Also holds the lists that the config leaves out, once they are computed.
  mutable Json variables_ = Json::object();
};

// Whether `name` is that of a setting for RoPE or ALiBi.
bool IsPositionKey(absl::string_view name);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_MODEL_H_
