// The limits that a model's tokenizer and preprocessor state.

#ifndef POSENC_CORE_MODELS_EXTEND_LIMITS_H_
#define POSENC_CORE_MODELS_EXTEND_LIMITS_H_

#include <string>

#include "core/models/extend/draft.h"

namespace posenc::models {

inline constexpr const char* kFilesWithLimits[] = {
    "generation_config.json", "preprocessor_config.json",
    "processor_config.json", "sentence_bert_config.json",
    "tokenizer_config.json"};

// The edits that make one of those files fit `plan`.
absl::StatusOr<ConfigEdits> EditLimits(const std::string& file, Json json,
                                       const v1::PlanExtensionResponse& plan);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_EXTEND_LIMITS_H_
