// posenc encode.

#include <iostream>
#include <memory>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/move_flag.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/scale_flag.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/output.h"
#include "core/base/text.h"

namespace posenc::cli {
namespace {

struct EncodeCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const InputTensor file, input.Open(path));
    TensorSource& embeddings = *file.source;
    const std::string& tensor_name = input.tensor_name();
    POSENC_ASSIGN_OR_RETURN(
        const TokenLayout layout,
        TokenLayout::Create(embeddings.info(), options.seq_axis));
    POSENC_RETURN_IF_ERROR(output.Open(
        {.tensor_name = tensor_name.empty() ? "embeddings" : tensor_name}));

    POSENC_ASSIGN_OR_RETURN(const Client client, spec.OpenClient(connection));
    POSENC_ASSIGN_OR_RETURN(
        const ChosenSpec chosen,
        spec.Choose(client, {.width = layout.width(),
                             .grid = positions.grid(),
                             .merge_size = positions.merge_size(),
                             .seq_len = move.Cover(
                                 positions.SeqLen(layout.seq_length()))}));
    POSENC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                            client.Describe(chosen.spec));
    const v1::EncodingDescription& encoding = described.encoding();
    POSENC_RETURN_IF_ERROR(positions.SetPlacement(encoding, layout, options));
    options.scale = scale.ForWidth(layout.width());
    v1::EncodingSpec applied = encoding.spec();
    if (move.given()) {
      POSENC_RETURN_IF_ERROR(move.Move(layout, applied, options));
    }

    POSENC_RETURN_IF_ERROR(
        output.Finish(client.Encode(embeddings, applied, options, output)));
    if (chosen.model && !scale.given() && !chosen.spec.has_rotary() &&
        chosen.model->has_embedding_scale() &&
        chosen.model->embedding_scale() != 1) {
      std::cerr << "posenc: note: this model scales its embeddings first; if "
                   "these are not scaled yet, add --scale "
                << FormatReal(chosen.model->embedding_scale()) << "\n";
    }
    return kExitOk;
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  MoveFlag move;
  Output output;
  std::string path;
  InputFlags input;
  EncodeOptions options;
  ScaleFlag scale;
};

}  // namespace

void AddEncodeCommand(Command& program) {
  const auto encode = std::make_shared<EncodeCommand>();
  Command& command =
      program.AddSubcommand("encode", "Apply an encoding to embeddings");
  command.AddArgument(
      "IN", "The embeddings, as .npy, .npz, .safetensors, CSV or raw bytes",
      &encode->path);
  encode->input.AddTo(command);
  encode->output.AddFlag(command);
  command.AddFlag("--mode", "MODE",
                  "add, concat or rotate (rotate for RoPE, otherwise add)",
                  OneOf<v1::EncodeMode>({{"add", v1::ENCODE_MODE_ADD},
                                         {"concat", v1::ENCODE_MODE_CONCAT},
                                         {"rotate", v1::ENCODE_MODE_ROTATE}},
                                        [encode](v1::EncodeMode mode) {
                                          encode->options.mode = mode;
                                        }));
  encode->scale.AddTo(
      command, "Multiply the embeddings by S, or by sqrt(width), first (1)");
  command.AddFlag("--seq-axis", "A",
                  "The sequence axis (-2); 0 for [seq, batch, dim]",
                  &encode->options.seq_axis);
  command.AddSwitch("--inverse", "For RoPE: rotate in the opposite direction",
                    &encode->options.inverse);
  encode->positions.AddEncodeFlags(command);
  encode->move.AddTo(command);
  encode->spec.AddTo(command);
  encode->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc encode x.npy --scale sqrt -o y.npy
  posenc encode x.npy --seq-axis 0 --starts 0,17,5 -o y.npy
  posenc encode x.npy --positions ids.npy -o y.npy --server localhost:50051
  posenc encode x.safetensors --mode concat --dim 64 -o y.safetensors
  posenc encode x.bin --shape 8x50x64 --dtype float32 -o y.npy
  posenc encode q.npy --model path/to/llama --mode rotate --seq-axis 2 -o rotated.npy
  posenc encode k.npy --model path/to/llama --seq-axis 2 --from-positions 0,5,9 -o moved.npy)");
  command.SetAction([encode] { return encode->Run(); });
}

}  // namespace posenc::cli
