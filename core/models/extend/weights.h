// Applies a plan's changes to safetensors files, a piece at a time.

#ifndef POSENC_CORE_MODELS_EXTEND_WEIGHTS_H_
#define POSENC_CORE_MODELS_EXTEND_WEIGHTS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/io/new_folder.h"
#include "core/models/checkpoint/checkpoint.h"
#include "posenc/v1/extension.pb.h"

namespace posenc::models {

// Fails if a shard is missing, or the weights lack the table that the plan
// interpolates. Returns the names of the tensors that will change.
absl::StatusOr<std::vector<std::string>> CheckWeights(
    const v1::PlanExtensionResponse& plan, Checkpoint& checkpoint);

struct Growth {
  int64_t bytes = 0;
  int64_t parameters = 0;
};

// Writes the file `source` into `folder`, under the same name.
absl::StatusOr<Growth> WriteWeights(const v1::PlanExtensionResponse& plan,
                                    const std::filesystem::path& source,
                                    const NewFolder& folder);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_WEIGHTS_H_
