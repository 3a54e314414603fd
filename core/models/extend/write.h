// Writes the model that a plan describes.

#ifndef POSENC_CORE_MODELS_EXTEND_WRITE_H_
#define POSENC_CORE_MODELS_EXTEND_WRITE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "core/formats/io/new_folder.h"
#include "posenc/v1/extension.pb.h"

namespace posenc {

// Fills `output` from the model in the folder `source`, and commits it. Adds to
// `plan` the edits of the other JSON files, and notes on what was written.
absl::Status WriteExtendedModel(const std::filesystem::path& source,
                                NewFolder& output,
                                v1::PlanExtensionResponse& plan);

// Whether a file of a model holds weights, in a form other than safetensors.
bool HoldsOtherWeights(const std::filesystem::path& file);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_EXTEND_WRITE_H_
