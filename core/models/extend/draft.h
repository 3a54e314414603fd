// A JSON file that is being edited, with the list of the edits.

#ifndef POSENC_CORE_MODELS_EXTEND_DRAFT_H_
#define POSENC_CORE_MODELS_EXTEND_DRAFT_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/models/resolve.h"
#include "posenc/v1/extension.pb.h"

namespace posenc::models {

using ConfigEdits = google::protobuf::RepeatedPtrField<v1::ConfigEdit>;

// Keys are paths, such as "text_config.rope_theta".
class Draft {
 public:
  Draft(std::string file, Json json)
      : file_(std::move(file)), json_(std::move(json)) {}

  const Json& json() const { return json_; }
  const ConfigEdits& edits() const { return edits_; }

  // Null if the key is missing.
  const Json& Get(absl::string_view key) const;

  // Each does nothing if the file is like that already.
  void Set(absl::string_view key, const Json& value);
  void Remove(absl::string_view key);

  // Sets a limit that the file has, if it is lower.
  void Raise(absl::string_view key, int64_t limit);

  // Sets a key of a model's config, in each spelling that the file has for it.
  void Set(const Source& source, const std::string& name, const Json& value);

 private:
  void Record(absl::string_view key, std::string value);

  std::string file_;
  Json json_;
  ConfigEdits edits_;
};

// The path of `name` in the object at `path`, which may be empty.
std::string KeyIn(absl::string_view path, absl::string_view name);

// One of the encodings that a model has, and the choice that leads to it.
struct Part : Resolved {
  Choice choice;
};

// The default encoding, and then that of each layer type, stack and wrapped
// model that resolves.
absl::StatusOr<std::vector<Part>> ListParts(const Json& config);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_DRAFT_H_
