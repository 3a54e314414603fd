// Finds what to store from a checkpoint.

#ifndef POSENC_CORE_MODELS_CHECKPOINT_IMPORT_H_
#define POSENC_CORE_MODELS_CHECKPOINT_IMPORT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/stream.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// The flags of `posenc store import`, by whose names errors call them.
struct ImportOptions {
  // Take this tensor alone, and not those of a known model.
  std::string tensor;

  // What that is, or the only tensor of a file. Unspecified means positions.
  v1::TensorRole role = v1::TENSOR_ROLE_UNSPECIFIED;

  // In place of the one in config.json.
  std::string model_type;

  // For a model with two stacks: "encoder" or "decoder".
  std::string layer_type;
};

struct Import {
  struct Tensor {
    v1::TensorRole role;
    std::string name;
    std::unique_ptr<TensorSource> rows;  // Floating-point, [rows, width].
  };

  std::vector<Tensor> tensors;

  // Set if the position tensor is that of a known model.
  std::optional<v1::RowRules> rules;

  // The tensors are all that a model has, so they go with no others.
  bool whole_model = false;

  // For people: what was assumed, and what was left out.
  std::vector<std::string> notes;
};

// Opens the tables at `path`, as Checkpoint::Open() takes it, and reads none of
// their data. If it cannot tell which they are, the error lists the candidates.
absl::StatusOr<Import> PlanImport(const std::string& path,
                                  const ImportOptions& options = {});

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_CHECKPOINT_IMPORT_H_
