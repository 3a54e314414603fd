// Writes an extended model, for the CLI and for Python.

#ifndef POSENC_CLIENT_MODELS_EXTEND_H_
#define POSENC_CLIENT_MODELS_EXTEND_H_

#include <string>

#include "absl/status/status.h"
#include "core/formats/io/new_folder.h"
#include "posenc/v1/extension.pb.h"

namespace posenc {

// `name` is as for ReadModelConfig(), and `plan` is for that config. A model on
// the hub is downloaded first. Adds to `plan` what WriteExtendedModel() does.
absl::Status ExtendModel(const std::string& name, const std::string& output,
                         NewFolder::ShouldStop should_stop,
                         v1::PlanExtensionResponse& plan);

}  // namespace posenc

#endif  // POSENC_CLIENT_MODELS_EXTEND_H_
