// Serves the learned tables of a model straight from its checkpoint.

#ifndef POSENC_CLIENT_CLI_FLAGS_MODEL_WEIGHTS_H_
#define POSENC_CLIENT_CLI_FLAGS_MODEL_WEIGHTS_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/model_flags.h"
#include "client/cpp/client.h"

namespace posenc::cli {

// A store in a temporary folder, which goes when this does. It holds only the
// tables that one command needs.
class ModelWeights {
 public:
  // `described` is the description of `model`, whose kind is learned. With
  // `with_tokens`, the vocabulary is read too.
  static absl::StatusOr<std::unique_ptr<ModelWeights>> Open(
      const OpenedModel& model, const v1::ResolveModelResponse& described,
      bool with_tokens);

  explicit ModelWeights(std::filesystem::path folder)
      : folder_(std::move(folder)) {}
  ModelWeights(const ModelWeights&) = delete;
  ModelWeights& operator=(const ModelWeights&) = delete;
  ~ModelWeights();

  // A client of that store, and the name of the tables in it.
  absl::StatusOr<Client> OpenClient() const;
  static VersionName Name() { return {"model"}; }

 private:
  std::filesystem::path folder_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_MODEL_WEIGHTS_H_
