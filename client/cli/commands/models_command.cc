// posenc models.

#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/output/model_text.h"
#include "client/cli/output/proto_json.h"

namespace posenc::cli {
namespace {

struct ModelsCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(const v1::ListModelsResponse catalog,
                            client.ListModels());
    if (json) {
      std::cout << ToJson(catalog) << "\n";
    } else {
      PrintCatalog(catalog);
    }
    return kExitOk;
  }

  Connection connection;
  bool json = false;
};

}  // namespace

void AddModelsCommand(Command& program) {
  const auto models = std::make_shared<ModelsCommand>();
  Command& command =
      program.AddSubcommand("models", "List the models that --model knows");
  command.AddSwitch("--json", "Print them as JSON", &models->json);
  models->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc models | grep qwen
  posenc models --json)");
  command.SetAction([models] { return models->Run(); });
}

}  // namespace posenc::cli
