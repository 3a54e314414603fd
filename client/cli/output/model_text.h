// Prints models, comparisons of models and the catalog, for people.

#ifndef POSENC_CLIENT_CLI_OUTPUT_MODEL_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_MODEL_TEXT_H_

#include "absl/status/status.h"
#include "client/cpp/client.h"

namespace posenc::cli {

// `client` puts the specs of the model's layers into words.
absl::Status PrintModel(const Client& client,
                        const v1::ResolveModelResponse& model);

void PrintComparison(const v1::CompareModelsResponse& comparison);
void PrintCatalog(const v1::ListModelsResponse& catalog);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_MODEL_TEXT_H_
