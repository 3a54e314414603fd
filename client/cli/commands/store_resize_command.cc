// posenc store resize.

#include <memory>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/store_flags.h"
#include "client/cli/output/version_text.h"

namespace posenc::cli {
namespace {

struct ResizeCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const VersionName from, VersionName::Parse(table));
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape, size.Shape());
    v1::ResizeTableRequest request;
    POSENC_ASSIGN_OR_RETURN(*request.mutable_target(),
                            target.Get("", from.name));
    request.set_from_name(from.name);
    request.set_from_version(from.version);
    *request.mutable_resampling() = resampling.To(shape);
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    return ReportPublished(StoreClient(client).Resize(std::move(request)));
  }

  Connection connection;
  NewVersionFlags target;
  SizeFlags size;
  ResamplingFlags resampling;
  std::string table;
};

}  // namespace

void AddStoreResizeCommand(Command& store) {
  const auto resize = std::make_shared<ResizeCommand>();
  Command& command = store.AddSubcommand(
      "resize", "Add a version with more or fewer positions, by interpolation");
  command.AddArgument("TABLE", "NAME or NAME@VERSION", &resize->table);
  resize->size.AddTo(command);
  resize->resampling.AddTo(command);
  resize->target.AddTo(command, "The table to add the new version to (TABLE)");
  resize->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store resize gpt2 --length 4096
  posenc store resize vit@1 --grid 20x30 --name vit-wide)");
  command.SetAction([resize] { return resize->Run(); });
}

}  // namespace posenc::cli
