#ifndef POSENC_CORE_MODELS_CHECKPOINT_HUB_CACHE_H_
#define POSENC_CORE_MODELS_CHECKPOINT_HUB_CACHE_H_

#include <filesystem>

#include "absl/status/statusor.h"

namespace posenc {

// The folder with a model's files. That is `folder` itself, unless it is one of
// the Hugging Face cache, such as "models--google--vit-base". Then it is the
// snapshot that refs/main names, or without that, the only snapshot.
absl::StatusOr<std::filesystem::path> FindModelFolder(
    const std::filesystem::path& folder);

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_CHECKPOINT_HUB_CACHE_H_
