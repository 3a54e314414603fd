// posenc, the command-line client.

#include <csignal>

#include "client/cli/commands/commands.h"
#include "client/cli/output/flag_names.h"

int main(int argc, char** argv) {
  // Exceeding `ulimit -f` then gives an error instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);

  posenc::Command program(
      "posenc",
      "Exact Transformer positional encodings, with or without a server.");
  posenc::cli::AddTableCommand(program);
  posenc::cli::AddEncodeCommand(program);
  posenc::cli::AddEmbedCommand(program);
  posenc::cli::AddPositionsCommand(program);
  posenc::cli::AddDescribeCommand(program);
  posenc::cli::AddModelsCommand(program);
  posenc::cli::AddExtendCommand(program);
  posenc::cli::AddDiagnoseCommand(program);
  posenc::cli::AddPlotCommand(program);
  posenc::cli::AddExploreCommand(program);
  posenc::cli::AddStoreCommand(program);
  program.SetExamples(R"(
  posenc table --dim 512 --length 50 -o table.npy
  posenc table --model path/to/model --length 8192 -o rope.npy
  posenc encode embeddings.npy --scale sqrt -o encoded.npy
  posenc COMMAND --help)");
  program.SetErrorFormatter(posenc::cli::NameFlagsInError);
  return program.Run(argc, argv);
}
