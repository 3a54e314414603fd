// Tells which known model a checkpoint is of.

#ifndef POSENC_CORE_MODELS_CHECKPOINT_RECOGNIZE_H_
#define POSENC_CORE_MODELS_CHECKPOINT_RECOGNIZE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/models/checkpoint/checkpoint.h"
#include "core/models/checkpoint/layouts.h"

namespace posenc {

// A layout whose position tensor is in the checkpoint.
struct FoundLayout {
  std::string position() const { return prefix + layout->position; }

  const CheckpointLayout* layout;
  std::string prefix;  // Empty, or ending in a dot.
};

// The stacks of the model, the default first, or none if it is not a known one.
// With an empty `model_type` it goes by the tensors.
absl::StatusOr<std::vector<FoundLayout>> Recognize(
    Checkpoint& checkpoint, const std::string& model_type);

// The tensors that look like tables, with their shapes, for a message.
std::string ListCandidates(Checkpoint& checkpoint);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_CHECKPOINT_RECOGNIZE_H_
