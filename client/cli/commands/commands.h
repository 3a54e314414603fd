// The commands of `posenc`. Each function adds one to the program.

#ifndef POSENC_CLIENT_CLI_COMMANDS_COMMANDS_H_
#define POSENC_CLIENT_CLI_COMMANDS_COMMANDS_H_

#include "core/base/flags/command.h"

namespace posenc::cli {

// A check ran, and found a fault or a difference.
inline constexpr int kExitFault = 1;

void AddTableCommand(Command& program);
void AddEncodeCommand(Command& program);
void AddEmbedCommand(Command& program);
void AddPositionsCommand(Command& program);
void AddDescribeCommand(Command& program);
void AddModelsCommand(Command& program);
void AddExtendCommand(Command& program);
void AddDiagnoseCommand(Command& program);
void AddPlotCommand(Command& program);
void AddExploreCommand(Command& program);
void AddStoreCommand(Command& program);

// Subcommands of `store`.
void AddStoreImportCommand(Command& store);
void AddStoreCreateCommand(Command& store);
void AddStorePublishCommand(Command& store);
void AddStoreResizeCommand(Command& store);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_COMMANDS_COMMANDS_H_
