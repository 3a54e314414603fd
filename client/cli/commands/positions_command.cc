// posenc positions.

#include <algorithm>
#include <iostream>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/list_flag.h"
#include "client/cli/flags/span_list.h"
#include "client/cli/output/output.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/io/atomic_file.h"
#include "core/tensor/chunk.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

absl::StatusOr<v1::Shard> ParseShard(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  int32_t rank = 0;
  int32_t count = 0;
  if (parts.size() != 2 || !ParseFlag(parts[0], rank).ok() ||
      !ParseFlag(parts[1], count).ok()) {
    return InvalidArgument(Quote(text),
                           " is not a shard; write RANK/COUNT, such as 0/4");
  }
  v1::Shard shard;
  shard.set_rank(rank);
  shard.set_count(count);
  return shard;
}

absl::StatusOr<uint64_t> ParseSeed(const std::string& text) {
  if (uint64_t seed = 0; absl::SimpleAtoi(text, &seed)) return seed;
  return InvalidArgument(Quote(text),
                         " is not a whole number from 0 to 2^64 - 1");
}

// The file at `path`, or null if there is no path.
absl::StatusOr<std::unique_ptr<TensorFileWriter>> CreateIfNamed(
    const std::string& path, const std::string& tensor) {
  if (path.empty()) return nullptr;
  return TensorFileWriter::Create(path, {.tensor_name = tensor});
}

absl::Status WriteBoundaries(absl::Span<const int64_t> boundaries,
                             TensorSink& file) {
  POSENC_RETURN_IF_ERROR(file.Begin(MakeTensorInfo(
      v1::DTYPE_INT64, {static_cast<int64_t>(boundaries.size())})));
  return file.Append(AsBytes(boundaries));
}

absl::Status WriteTokenIndices(const v1::PositionIdsHeader& result,
                               TensorSink& file) {
  int64_t tokens = 0;
  for (const v1::TokenRun& run : result.token_runs()) tokens += run.count();
  POSENC_RETURN_IF_ERROR(file.Begin(MakeTensorInfo(v1::DTYPE_INT64, {tokens})));
  std::vector<int64_t> indices;
  for (const v1::TokenRun& run : result.token_runs()) {
    for (int64_t done = 0; done < run.count(); done += indices.size()) {
      indices.resize(
          std::min(run.count() - done, RowsPerChunk(sizeof(int64_t))));
      std::iota(indices.begin(), indices.end(), run.first() + done);
      POSENC_RETURN_IF_ERROR(file.Append(AsBytes(indices)));
    }
  }
  return absl::OkStatus();
}

// Prints the parts of the result that are not in the ids.
void PrintExtras(const v1::PositionIdsHeader& result) {
  if (!result.boundaries().empty()) {
    std::cout << "boundaries " << FormatShape(result.boundaries()) << "\n";
  }
  if (result.has_next_position()) {
    std::cout << "next position " << result.next_position() << "\n";
  }
}

struct PositionsCommand {
  absl::Status CheckFlags() const {
    if (!mask_path.empty() + segments.given() + spans.has_value() != 1) {
      return InvalidArgument("give just one of --mask, --segments and --spans");
    }
    const auto needs = [](bool flag, bool other, absl::string_view sentence) {
      return flag && !other ? InvalidArgument(sentence) : absl::OkStatus();
    };
    absl::Status status =
        needs(zigzag || !token_indices_path.empty(), shard.has_value(),
              "--zigzag and --token-indices need --shard");
    status.Update(needs(!boundaries_path.empty(), segments.given(),
                        "--boundaries needs --segments"));
    status.Update(needs(
        positions_per_second || advance || merge_size != 0, spans.has_value(),
        "--positions-per-second, --advance and --merge need --spans"));
    const auto is_timed = [](const v1::MediaSpan& span) {
      return span.visual().has_seconds_per_frame();
    };
    status.Update(needs(
        positions_per_second && spans,
        spans &&
            std::any_of(spans->spans().begin(), spans->spans().end(), is_timed),
        "--positions-per-second needs a span like video:TxHxW@SECONDS"));
    status.Update(needs(!tensor_name.empty(), !mask_path.empty(),
                        "--tensor needs --mask"));
    status.Update(needs(!mask_flags.given_flag().empty(), !mask_path.empty(),
                        mask_flags.given_flag() + " needs --mask"));
    status.Update(needs(seed.has_value(), max_offset != 0 || jitter != 0,
                        "--seed needs --random-offset or --jitter"));
    return status;
  }

  absl::Status CheckOutputsDiffer() const {
    const std::vector<std::pair<const char*, std::string>> outputs = {
        {"-o", output.path()},
        {"--boundaries", boundaries_path},
        {"--token-indices", token_indices_path}};
    for (auto one = outputs.begin(); one != outputs.end(); ++one) {
      for (auto other = one + 1; other != outputs.end(); ++other) {
        if (!one->second.empty() && !other->second.empty() &&
            NameSameFile(one->second, other->second)) {
          return InvalidArgument(one->first, " ", Quote(one->second), " and ",
                                 other->first, " ", Quote(other->second),
                                 " are the same file; give each its own");
        }
      }
    }
    return absl::OkStatus();
  }

  // Null without --mask.
  absl::StatusOr<std::unique_ptr<TensorSource>> OpenMask() const {
    if (mask_path.empty()) return nullptr;
    POSENC_ASSIGN_OR_RETURN(const TensorFile file,
                            mask_flags.OpenFile(mask_path));
    POSENC_ASSIGN_OR_RETURN(InputTensor mask,
                            mask_flags.Read(file, tensor_name));
    return std::move(mask.source);
  }

  absl::StatusOr<v1::BuildPositionsHeader> Header(
      const TensorSource* mask) const {
    v1::BuildPositionsHeader header;
    int64_t sequences = 1;
    if (segments.given()) {
      POSENC_RETURN_IF_ERROR(segments.CheckSize(kMaxSegments, "one call"));
      POSENC_RETURN_IF_ERROR(
          segments.ReadInto(*header.mutable_segments()->mutable_lengths()));
      sequences = segments.size();
    } else if (mask != nullptr && mask->info().shape_size() > 1) {
      sequences = mask->info().shape(0);
    }
    if (spans) *header.mutable_spans() = *spans;
    if (merge_size != 0) {
      for (v1::MediaSpan& span : *header.mutable_spans()->mutable_spans()) {
        if (span.has_visual()) {
          span.mutable_visual()->set_merge_size(merge_size);
        }
      }
    }
    if (advance) header.mutable_spans()->set_advance(*advance);
    if (positions_per_second) {
      header.mutable_spans()->set_positions_per_second(*positions_per_second);
    }
    POSENC_RETURN_IF_ERROR(
        offsets.ReadPerSequence(sequences, *header.mutable_offsets()));
    if (shard.has_value()) {
      *header.mutable_shard() = *shard;
      header.mutable_shard()->set_zigzag(zigzag);
    }
    header.mutable_noise()->set_seed(seed.value_or(0));
    header.mutable_noise()->set_max_offset(max_offset);
    header.mutable_noise()->set_jitter(jitter);
    return header;
  }

  absl::StatusOr<int> Run() {
    POSENC_RETURN_IF_ERROR(CheckFlags());
    POSENC_RETURN_IF_ERROR(CheckOutputsDiffer());
    POSENC_ASSIGN_OR_RETURN(const auto mask, OpenMask());
    POSENC_ASSIGN_OR_RETURN(v1::BuildPositionsHeader header,
                            Header(mask.get()));
    POSENC_RETURN_IF_ERROR(output.Open({.tensor_name = "positions"}));
    POSENC_ASSIGN_OR_RETURN(const auto boundaries,
                            CreateIfNamed(boundaries_path, "boundaries"));
    POSENC_ASSIGN_OR_RETURN(const auto indices,
                            CreateIfNamed(token_indices_path, "token_indices"));
    if (boundaries != nullptr || indices != nullptr) output.ReadToTheEnd();

    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    const absl::StatusOr<v1::PositionIdsHeader> result =
        client.BuildPositions(std::move(header), mask.get(), output);
    absl::Status status = result.status();
    // Write every file before committing any, so that a failure leaves none.
    if (status.ok() && boundaries) {
      status = WriteBoundaries(result->boundaries(), *boundaries);
    }
    if (status.ok() && indices) status = WriteTokenIndices(*result, *indices);
    POSENC_RETURN_IF_ERROR(output.Finish(status));
    if (boundaries) POSENC_RETURN_IF_ERROR(boundaries->Commit());
    if (indices) POSENC_RETURN_IF_ERROR(indices->Commit());
    if (result.ok()) PrintExtras(*result);
    return kExitOk;
  }

  Connection connection;
  Output output;
  std::string mask_path;
  std::string tensor_name;
  InputFlags mask_flags;
  ListFlag segments;
  std::optional<v1::MediaSpans> spans;
  std::optional<double> positions_per_second;
  std::optional<v1::SpanAdvance> advance;
  int32_t merge_size = 0;
  ListFlag offsets;
  std::optional<v1::Shard> shard;
  bool zigzag = false;
  std::optional<uint64_t> seed;
  int64_t max_offset = 0;
  double jitter = 0;
  std::string boundaries_path;
  std::string token_indices_path;
};

}  // namespace

void AddPositionsCommand(Command& program) {
  const auto ids = std::make_shared<PositionsCommand>();
  Command& command = program.AddSubcommand(
      "positions", "Build position ids for padded, packed or multimodal input");
  ids->output.AddFlag(command);
  command.AddFlag("--boundaries", "FILE",
                  "Also write the segment boundaries (cu_seqlens)",
                  PathInto(&ids->boundaries_path));
  command.AddFlag("--token-indices", "FILE",
                  "Also write the indices of this shard's tokens",
                  PathInto(&ids->token_indices_path));

  command.StartGroup("The tokens");
  command.AddFlag("--mask", "FILE", "An attention mask, [seq] or [batch, seq]",
                  PathInto(&ids->mask_path));
  ids->mask_flags.AddForList(command, "mask");
  command.AddFlag("--tensor", "NAME",
                  "Which tensor of a .npz or .safetensors file",
                  &ids->tensor_name);
  ids->segments.AddTo(command, "segments", "LIST",
                      "The lengths of packed documents, or a .npy file");
  command.AddFlag(
      "--spans", "LIST",
      "Multimodal input: text:N, image:HxW and video:TxHxW[@SECONDS per frame]",
      Into(ParseSpans, &ids->spans));
  command.AddFlag(
      "--merge", "N",
      "Number each image's patches in merge order, in N x N squares",
      &ids->merge_size);
  command.AddFlag("--positions-per-second", "R",
                  "Positions per second of video (tokens_per_second)",
                  &ids->positions_per_second);
  command.AddFlag("--advance", "RULE",
                  "Where ids continue after a video: past-all (the default) or "
                  "past-spatial",
                  OneOf<v1::SpanAdvance>(
                      {{"past-all", v1::SPAN_ADVANCE_PAST_ALL},
                       {"past-spatial", v1::SPAN_ADVANCE_PAST_SPATIAL}},
                      [ids](v1::SpanAdvance rule) { ids->advance = rule; }));

  command.StartGroup("Changes to the ids");
  ids->offsets.AddTo(
      command, "offsets", "LIST",
      "Added to each sequence's ids, such as its KV cache length");
  command.AddFlag("--shard", "RANK/COUNT",
                  "Only one context-parallel rank's tokens",
                  Into(ParseShard, &ids->shard));
  command.AddSwitch("--zigzag",
                    "Give each rank a part from both ends of each segment",
                    &ids->zigzag);
  command.AddFlag("--random-offset", "MAX",
                  "Add a random integer from 0 to MAX to each sequence",
                  &ids->max_offset);
  command.AddFlag("--jitter", "J",
                  "Add a random number from -J to J to each id", &ids->jitter);
  command.AddFlag("--seed", "N",
                  "The seed for --random-offset and --jitter (0)",
                  Into(ParseSeed, &ids->seed));
  ids->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc positions --mask attention_mask.npy -o ids.npy
  posenc positions --segments 3,2 --boundaries cu_seqlens.npy -o ids.npy
  posenc positions --segments 8,4 --shard 0/2 --zigzag --token-indices rows.npy -o ids.npy
  posenc positions --spans text:3,video:4x2x2@0.5,text:2 --positions-per-second 2
  posenc positions --segments 512,512 --random-offset 4096 --seed 7 -o ids.npy)");
  command.SetAction([ids] { return ids->Run(); });
}

}  // namespace posenc::cli
