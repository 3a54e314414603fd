#include "client/cli/flags/model_weights.h"

#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cpp/in_process/in_process.h"
#include "client/cpp/store_client.h"
#include "core/base/text.h"
#include "core/models/checkpoint/checkpoint.h"
#include "core/models/checkpoint/import.h"

namespace posenc::cli {
namespace {

// The checkpoint's name for the table that the catalog describes. A task's head
// or a wrapper puts a prefix before it.
absl::StatusOr<std::string> FindTable(Checkpoint& checkpoint,
                                      const v1::PositionTensor& table) {
  std::vector<std::string> found;
  for (const std::string& name : checkpoint.Names()) {
    if (!absl::EndsWith("." + name, "." + table.name())) continue;
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape,
                            checkpoint.ShapeOf(name));
    if (table.shape().empty() || absl::c_equal(shape, table.shape())) {
      found.push_back(name);
    }
  }
  if (found.size() == 1) return found[0];
  return InvalidArgument(Quote(checkpoint.path().string()), " has ",
                         found.size(), " tensors that could be ", table.name(),
                         " at the size that the config gives; choose one with "
                         "`posenc store import --tensor`, then use --learned");
}

absl::StatusOr<Import> PlanTables(const OpenedModel& model,
                                  const v1::ResolveModelResponse& described,
                                  bool with_tokens) {
  absl::StatusOr<Checkpoint> checkpoint = Checkpoint::Open(model.folder);
  if (!checkpoint.ok() || described.format() == v1::CONFIG_FORMAT_GGUF) {
    return absl::FailedPreconditionError(absl::StrCat(
        model.name, ": ", described.summary(),
        " It lies in the weights, which posenc reads from safetensors files "
        "beside the config and never downloads",
        checkpoint.ok() ? "" : ": ", checkpoint.status().message()));
  }
  // For the best-known models this also finds the rules for padding and grids.
  absl::StatusOr<Import> whole =
      PlanImport(model.folder, {.layer_type = model.request.layer_type()});
  if (whole.ok() && whole->whole_model) {
    if (!with_tokens) whole->tensors.resize(1);
    return whole;
  }
  if (with_tokens) {
    return InvalidArgument("posenc does not know how ", described.model_type(),
                           " embeds its tokens; import its tables with `posenc "
                           "store import --tensor`, then use --vocab");
  }
  const auto table =
      absl::c_find_if(described.tensors(), [](const auto& tensor) {
        return tensor.kind() == v1::ENCODING_KIND_LEARNED;
      });
  if (table == described.tensors().end()) return whole;
  POSENC_ASSIGN_OR_RETURN(const std::string name,
                          FindTable(*checkpoint, *table));
  POSENC_ASSIGN_OR_RETURN(Import one,
                          PlanImport(model.folder, {.tensor = name}));
  one.rules.emplace().set_offset(table->first_row());
  one.notes = {absl::StrCat("position p is row p + ", table->first_row(),
                            " of ", Quote(name))};
  return one;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelWeights>> ModelWeights::Open(
    const OpenedModel& model, const v1::ResolveModelResponse& described,
    bool with_tokens) {
  POSENC_ASSIGN_OR_RETURN(const Import found,
                          PlanTables(model, described, with_tokens));
  std::error_code ignored;
  std::string folder =
      std::filesystem::temp_directory_path(ignored) / "posenc-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno,
                               "cannot make a temporary folder in $TMPDIR");
  }
  auto weights = std::make_unique<ModelWeights>(folder);

  v1::NewVersion version;
  version.set_name(Name().name);
  if (found.rules.has_value()) *version.mutable_rules() = *found.rules;
  std::vector<TensorToPublish> tensors;
  tensors.reserve(found.tensors.size());
  for (const Import::Tensor& tensor : found.tensors) {
    tensors.push_back({tensor.role, tensor.rows.get()});
  }
  POSENC_ASSIGN_OR_RETURN(const Client client, weights->OpenClient());
  POSENC_RETURN_IF_ERROR(
      StoreClient(client).Publish(std::move(version), tensors).status());
  for (const std::string& note : found.notes) {
    std::cerr << "posenc: note: " << note << "\n";
  }
  return weights;
}

ModelWeights::~ModelWeights() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

absl::StatusOr<Client> ModelWeights::OpenClient() const {
  return InProcessClient({.store_directory = folder_ / "store"});
}

}  // namespace posenc::cli
