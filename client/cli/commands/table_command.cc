// posenc table.

#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/output.h"
#include "client/cli/output/proto_json.h"
#include "core/tensor/dtype.h"

namespace posenc::cli {
namespace {

struct TableCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, spec.OpenClient(connection));
    POSENC_ASSIGN_OR_RETURN(
        const ChosenSpec chosen,
        spec.Choose(client, {.grid = positions.grid(),
                             .merge_size = positions.merge_size(),
                             .seq_len = positions.SeqLen()}));
    POSENC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                            client.Describe(chosen.spec, dtype));
    const v1::EncodingDescription& encoding = described.encoding();
    POSENC_ASSIGN_OR_RETURN(const v1::Positions rows,
                            positions.ForTable(encoding));

    TensorFileOptions options = {
        .tensor_name = "table",
        .metadata = {{"posenc.spec", ToJson(encoding.spec())},
                     {"posenc.fingerprint", encoding.fingerprint()}},
        .csv_line_axes = encoding.row().shape_size()};
    if (rows.has_range()) {
      options.metadata["posenc.start"] = absl::StrCat(rows.range().start());
    }
    POSENC_RETURN_IF_ERROR(output.Open(std::move(options)));
    POSENC_RETURN_IF_ERROR(
        output.Finish(client.GetTable(encoding.spec(), rows, dtype, output)));
    return kExitOk;
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  Output output;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
};

}  // namespace

void AddTableCommand(Command& program) {
  const auto table = std::make_shared<TableCommand>();
  Command& command =
      program.AddSubcommand("table", "Write a table of positional encodings");
  table->output.AddFlag(command);
  command.AddFlag("--dtype", "DTYPE",
                  "float32 (the default), float16, bfloat16 or float64",
                  Into(ParseDtype, &table->dtype));
  table->positions.AddTableFlags(command);
  table->spec.AddTo(command);
  table->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc table --dim 512 --length 50
  posenc table --dim 512 --length 4096 --dtype bfloat16 -o table.safetensors
  posenc table --dim 320 --layout cos-sin --positions 0,20.5,999 -o timesteps.csv
  posenc table --model path/to/llama --length 8192 -o rope.npy
  posenc table --dim 768 --grid 14x14 --axis-order xy --class-rows 1 -o mae.npy
  posenc table --alibi --heads 12 --start -2047 --length 2048 -o alibi.npy)");
  command.SetAction([table] { return table->Run(); });
}

}  // namespace posenc::cli
