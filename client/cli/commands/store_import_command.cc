// posenc store import.

#include <filesystem>
#include <iostream>
#include <memory>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/store_flags.h"
#include "client/cli/output/version_text.h"
#include "core/base/text.h"
#include "core/models/checkpoint/import.h"

namespace posenc::cli {
namespace {

struct ImportCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Import found, PlanImport(path, options));
    POSENC_ASSIGN_OR_RETURN(v1::NewVersion version, target.Get(Source(found)));
    if (found.whole_model) version.set_standalone(true);
    if (found.rules.has_value()) *version.mutable_rules() = *found.rules;
    std::vector<TensorToPublish> tensors;
    tensors.reserve(found.tensors.size());
    for (const Import::Tensor& tensor : found.tensors) {
      tensors.push_back({tensor.role, tensor.rows.get()});
    }
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(
        const v1::TableVersion published,
        StoreClient(client).Publish(std::move(version), tensors));
    for (const std::string& note : found.notes) {
      std::cerr << "posenc: note: " << note << "\n";
    }
    return ReportPublished(published);
  }

  // The default for --source. It has only the last part of the path, since the
  // rest means nothing on another machine.
  std::string Source(const Import& found) const {
    std::error_code ignored;
    const std::filesystem::path whole =
        (std::filesystem::absolute(path, ignored) / "").lexically_normal();
    std::string source =
        "imported from " + Quote(whole.parent_path().filename().string());
    const char* separator = ": ";
    for (const Import::Tensor& tensor : found.tensors) {
      if (tensor.name.empty()) continue;
      absl::StrAppend(&source, std::exchange(separator, ", "),
                      Quote(tensor.name));
    }
    return source;
  }

  Connection connection;
  NewVersionFlags target;
  std::string path;
  ImportOptions options;
};

}  // namespace

void AddStoreImportCommand(Command& store) {
  const auto state = std::make_shared<ImportCommand>();
  Command& command = store.AddSubcommand(
      "import", "Add a version with the tables of a model's checkpoint");
  command.AddArgument("CHECKPOINT",
                      "A model's folder, or a .safetensors, index or .npy file",
                      &state->path);
  command.AddFlag("--model-type", "TYPE",
                  "Such as roberta (the model_type of config.json)",
                  &state->options.model_type);
  command.AddFlag("--layer-type", "TYPE",
                  "encoder or decoder, for BART and Whisper",
                  &state->options.layer_type);
  command.AddFlag("--tensor", "NAME",
                  "Import only this tensor; works with any model",
                  &state->options.tensor);
  command.AddFlag(
      "--as", "ROLE",
      "What --tensor holds: position (the default), token or token-type",
      RoleInto(&state->options.role));
  state->target.AddTo(command);
  state->target.AddStandaloneFlag(command);
  state->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store import path/to/gpt2 --name gpt2
  posenc store import path/to/bart --layer-type decoder --name bart-decoder
  posenc store import model.safetensors --tensor embed.weight --as token --name mine)");
  command.SetAction([state] { return state->Run(); });
}

}  // namespace posenc::cli
