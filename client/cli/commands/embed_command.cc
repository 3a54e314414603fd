// posenc embed.

#include <algorithm>
#include <iostream>
#include <memory>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/list_flag.h"
#include "client/cli/flags/scale_flag.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/flags/word_list.h"
#include "client/cli/output/output.h"
#include "client/cli/output/version_text.h"
#include "client/cpp/store_client.h"
#include "core/base/limits.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

// Whether a sequence's first token is padding and its last is not.
absl::StatusOr<bool> IsPaddedOnTheLeft(TensorSource& mask) {
  const v1::TensorInfo& info = mask.info();
  const int64_t length = *info.shape().rbegin();
  std::vector<std::byte> element(DtypeSize(info.dtype()));
  const auto at = [&](int64_t index) -> absl::StatusOr<double> {
    POSENC_RETURN_IF_ERROR(
        mask.Read(index * element.size(), AsMutableBytes(element)));
    return ElementAsDouble(info.dtype(), element.data());
  };
  for (int64_t i = 0; i < ElementCount(info.shape()); i += length) {
    POSENC_ASSIGN_OR_RETURN(const double first, at(i));
    if (first != 0) continue;
    POSENC_ASSIGN_OR_RETURN(const double last, at(i + length - 1));
    if (last != 0) return true;
  }
  return false;
}

struct EmbedCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client,
                            spec.OpenClient(connection, /*with_tokens=*/true));
    if (spec.reads_weights() == vocabulary.has_value()) {
      return InvalidArgument(
          vocabulary ? "--model has a vocabulary of its own; leave out --vocab"
                     : "no vocabulary is named; add --vocab NAME");
    }
    if (spec.reads_weights()) vocabulary = ModelWeights::Name();
    POSENC_ASSIGN_OR_RETURN(const auto word_ids, LookUpText());
    TensorSource* const ids = word_ids ? word_ids.get() : token_ids.source();
    POSENC_RETURN_IF_ERROR(output.Open({.tensor_name = "embeddings"}));
    POSENC_RETURN_IF_ERROR(CompleteHeader(client, ids->info()));

    output.ReadToTheEnd();  // The last id may be the one that is wrong.
    const absl::StatusOr<v1::EmbeddingsHeader> result =
        client.Embed(header, {ids, mask.source(), types.source()}, output);
    POSENC_RETURN_IF_ERROR(output.Finish(result.status()));
    NoteDroppedRows(result->dropped_rows());
    if (mask.given() && padding == v1::PADDING_UNSPECIFIED &&
        result->padding() == v1::PADDING_COUNTED &&
        IsPaddedOnTheLeft(*mask.source()).value_or(false)) {
      std::cerr
          << "posenc: note: this model gives positions to padding tokens, so "
             "left padding shifts the real tokens; to start them at 0, add "
             "--padding skipped\n";
    }
    return kExitOk;
  }

  // Null with --tokens.
  absl::StatusOr<std::unique_ptr<TensorSource>> LookUpText() const {
    if (token_ids.given() == text.has_value() ||
        text.has_value() != words_path.has_value()) {
      return InvalidArgument(
          "give either --tokens IDS, or --text TEXT with --words FILE");
    }
    if (token_ids.given()) return nullptr;
    POSENC_ASSIGN_OR_RETURN(std::vector<int64_t> ids,
                            LookUpWords(*text, *words_path));
    return ListSourceOf(std::move(ids));
  }

  absl::Status CompleteHeader(const Client& client, const v1::TensorInfo& ids) {
    POSENC_ASSIGN_OR_RETURN(
        const v1::TableVersion version,
        StoreClient(client).Get(vocabulary->name, vocabulary->version));
    const auto tokens =
        absl::c_find_if(version.tensors(), [](const v1::RoleTensor& tensor) {
          return tensor.role() == v1::TENSOR_ROLE_TOKEN;
        });
    if (tokens == version.tensors().end()) {
      return InvalidArgument(VersionLabel(version),
                             " holds no vocabulary, only ",
                             ListTensors(version),
                             "; add one with `posenc store import FILE --name ",
                             version.name(), " --as token`");
    }
    if (!spec.any_given() && version.capacity() == 0) {
      return InvalidArgument(
          VersionLabel(version),
          " holds no position table; name one with --learned, "
          "or add --dim ",
          tokens->info().shape(1), " for sinusoids");
    }
    const int width = static_cast<int>(tokens->info().shape(1));
    header.mutable_vocabulary()->set_name(version.name());
    header.mutable_vocabulary()->set_version(version.version());
    POSENC_RETURN_IF_ERROR(
        starts.ReadPerSequence(ids.shape_size() < 2 ? 1 : ids.shape(0),
                               *header.mutable_sequence_starts()));
    header.set_dtype(dtype);
    if (scale.given()) header.set_scale(scale.ForWidth(width));

    const int64_t length = ids.shape().empty() ? 0 : *ids.shape().rbegin();
    const int64_t start = header.sequence_starts().empty()
                              ? 0
                              : *absl::c_max_element(header.sequence_starts());
    POSENC_ASSIGN_OR_RETURN(
        const ChosenSpec chosen,
        spec.Choose(client,
                    {.width = width,
                     .seq_len =
                         [&] {
                           return std::clamp<int64_t>(start, 0, kMaxPosition) +
                                  length;
                         },
                     .default_table = {version.name(), version.version()}}));
    *header.mutable_spec() = chosen.spec;
    header.set_padding(padding);
    if (chosen.model.has_value()) UseModelDefaults(*chosen.model);
    return absl::OkStatus();
  }

  // Uses the model's scale and padding rule, unless flags override them.
  void UseModelDefaults(const v1::ResolveModelResponse& model) {
    if (!header.has_scale() && model.has_embedding_scale()) {
      header.set_scale(model.embedding_scale());
    }
    if (padding == v1::PADDING_UNSPECIFIED &&
        !model.spec().sinusoidal().has_padding_row()) {
      header.set_padding(v1::PADDING_COUNTED);
    }
  }

  Connection connection;
  SpecFlags spec;
  Output output;
  std::optional<VersionName> vocabulary;
  ListFlag token_ids;
  ListFlag mask;
  ListFlag types;
  std::optional<std::string> text;
  std::optional<std::string> words_path;
  ListFlag starts;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  v1::Padding padding = v1::PADDING_UNSPECIFIED;
  ScaleFlag scale;
  v1::EmbedHeader header;
};

}  // namespace

void AddEmbedCommand(Command& program) {
  const auto embed = std::make_shared<EmbedCommand>();
  Command& command = program.AddSubcommand(
      "embed", "Turn token ids into a model's input vectors");
  command.AddFlag("--vocab", "NAME[@VERSION]",
                  "The stored table with the token embeddings",
                  Into(VersionName::Parse, &embed->vocabulary));
  embed->output.AddFlag(command);
  command.AddFlag("--dtype", "DTYPE",
                  "The dtype of the result (the vocabulary's)",
                  Into(ParseDtype, &embed->dtype));
  embed->scale.AddTo(command,
                     "Multiply the token embeddings by S, or by sqrt(width) "
                     "(the model's scale)");
  command.StartGroup("The tokens");
  embed->token_ids.AddTo(
      command, "tokens", "IDS",
      "A list, or a file of the shape [seq] or [batch, seq]");
  command.AddFlag("--text", "TEXT", "Words instead of ids, split on spaces",
                  &embed->text);
  command.AddFlag("--words", "FILE", "For --text: one word a line, from id 0",
                  PathInto(&embed->words_path));
  embed->mask.AddTo(command, "mask", "MASK",
                    "1 for a real token and 0 for padding");
  embed->types.AddTo(command, "token-types", "TYPES",
                     "Token type ids, such as BERT's segments (all 0)");
  command.AddFlag(
      "--padding", "RULE",
      "counted or skipped: whether padding tokens get positions (as the model "
      "does)",
      OneOf<v1::Padding>(
          {{"counted", v1::PADDING_COUNTED}, {"skipped", v1::PADDING_SKIPPED}},
          [embed](v1::Padding rule) { embed->padding = rule; }));
  embed->starts.AddTo(command, "starts", "LIST",
                      "The first position of each sequence (0)");
  embed->spec.AddTo(command);
  embed->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc embed --model path/to/gpt2 --tokens 464,3797,3332 -o x.npy
  posenc embed --vocab gpt2 --tokens 464,3797,3332 -o x.npy
  posenc embed --vocab roberta --tokens ids.npy --mask mask.npy -o x.npy
  posenc embed --vocab bert --text "the cat sat" --words vocab.txt
  posenc embed --vocab mine --dim 512 --scale sqrt --tokens ids.npy -o x.npy)");
  command.SetAction([embed] { return embed->Run(); });
}

}  // namespace posenc::cli
