// posenc plot.

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/diagnose_inputs.h"
#include "client/cli/commands/tensor_slice.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/scale_flag.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/svg_output.h"
#include "client/cpp/inspect_client.h"
#include "core/base/flags/shapes.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/engine/calls/plot_header.h"

namespace posenc::cli {
namespace {

// From --rows FIRST:END. Either may be left out, as in Python.
struct RowRange {
  static absl::StatusOr<RowRange> Parse(const std::string& text) {
    const std::vector<std::string> ends = absl::StrSplit(text, ':');
    RowRange window;
    if (ends.size() == 2 &&
        (ends[0].empty() || ParseFlag(ends[0], window.first).ok()) &&
        (ends[1].empty() || ParseFlag(ends[1], window.end).ok()) &&
        window.first >= 0 && window.first < window.end) {
      return window;
    }
    return InvalidArgument(Quote(text),
                           " is not a range of rows; write one like 100:200");
  }

  // Takes the positions of all rows, and returns those in this range.
  v1::Positions Of(const v1::Positions& all) const {
    const int axes = AxesOf(all);
    const auto part = [&](const auto& list) {
      return absl::MakeConstSpan(list.values())
          .subspan(first * axes, (end - first) * axes);
    };
    if (all.has_integers()) return Integers(part(all.integers()), axes);
    if (all.has_reals()) return Reals(part(all.reals()), axes);
    // Avoids an overflow. The engine rejects such a large start anyway.
    const int64_t start = all.range().start();
    return Range(end - first, start > kMaxPosition ? start : start + first);
  }

  int64_t first = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
};

struct PlotCommand {
  absl::StatusOr<int> Run() {
    if (header.kind() == v1::PLOT_KIND_UNSPECIFIED) {
      header.set_kind(header.channels().empty() ? v1::PLOT_KIND_HEATMAP
                                                : v1::PLOT_KIND_WAVES);
    }
    // So that the engine rejects --scale where it has no effect. PlotFile()
    // replaces it once the width is known.
    if (scale.given()) header.set_scale(scale.ForWidth(1));
    POSENC_RETURN_IF_ERROR(CheckFlags());
    POSENC_ASSIGN_OR_RETURN(SvgOutput output, SvgOutput::Open(output_path));
    POSENC_ASSIGN_OR_RETURN(const Client client, spec.OpenClient(connection));
    POSENC_ASSIGN_OR_RETURN(const std::string svg, Draw(client));
    POSENC_RETURN_IF_ERROR(output.Write(svg));
    return kExitOk;
  }

  absl::StatusOr<std::string> Draw(const Client& client) {
    if (header.kind() == v1::PLOT_KIND_ERROR) return PlotErrors(client);
    if (!window.has_value()) {
      POSENC_RETURN_IF_ERROR(
          positions.CheckListSize(kMaxListedCoordinates, "a plot"));
    }
    return path.empty() ? PlotSpec(client) : PlotFile(client);
  }

  absl::Status CheckFlags() const {
    if (output_path.empty()) {
      return InvalidArgument("no output is named; add -o FILE.svg");
    }
    const bool compares = header.kind() == v1::PLOT_KIND_OVERLAY ||
                          header.kind() == v1::PLOT_KIND_ERROR;
    if (!path.empty()) {
      if (compares || !spec.any_given()) return absl::OkStatus();
      return InvalidArgument(
          "a file and an encoding are both given; keep one, or draw both with "
          "--kind overlay, or their difference with --kind error");
    }
    if (compares) {
      return InvalidArgument(
          "--kind overlay and --kind error compare a file with an encoding, so "
          "the command needs a file; name one");
    }
    if (!spec.any_given()) {
      return InvalidArgument(
          "there is nothing to draw; name a file, or an encoding such as "
          "--dim 128 --length 50");
    }
    if (window.has_value() || index.given()) {
      return InvalidArgument(
          "--rows and --index go with a file; for part of an "
          "encoding, use --start and --length");
    }
    if (!input.given_flag().empty()) {
      return InvalidArgument(input.given_flag(),
                             " goes with a file; name one, or leave it out");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::EncodingDescription> Describe(const Client& client,
                                                   SpecContext context) {
    context.grid = positions.grid();
    context.merge_size = positions.merge_size();
    POSENC_ASSIGN_OR_RETURN(const ChosenSpec chosen,
                            spec.Choose(client, context));
    POSENC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                            client.Describe(chosen.spec));
    *header.mutable_spec() = described.encoding().spec();
    return described.encoding();
  }

  absl::StatusOr<std::string> PlotSpec(const Client& client) {
    POSENC_ASSIGN_OR_RETURN(const v1::EncodingDescription encoding,
                            Describe(client, {.seq_len = positions.SeqLen()}));
    POSENC_ASSIGN_OR_RETURN(*header.mutable_positions(),
                            positions.ForTable(encoding));
    return InspectClient(client).Plot(header);
  }

  absl::StatusOr<std::string> PlotErrors(const Client& client) {
    if (window.has_value() || index.given()) {
      return InvalidArgument(
          "--kind error always draws the whole file; leave out --rows and "
          "--index");
    }
    DiagnoseInputs inputs;
    POSENC_RETURN_IF_ERROR(inputs.AddTable(input, path, /*sines_path=*/"",
                                           v1::DUMP_ROLE_SUBJECT,
                                           v1::DUMP_ROLE_SUBJECT_SINES));
    POSENC_ASSIGN_OR_RETURN(
        v1::DiagnoseHeader request,
        inputs.StartHeader(client, spec, positions, /*layout=*/nullptr));
    request.set_want_error_map(true);
    const InspectClient inspector(client);
    POSENC_ASSIGN_OR_RETURN(
        *header.mutable_diagnosis(),
        inspector.Diagnose(std::move(request), inputs.tensors()));
    if (!header.diagnosis().has_error_map()) {
      return InvalidArgument(
          Quote(path),
          " cannot be compared with an encoding of the same shape; give one "
          "that matches, or use --kind heatmap. ",
          header.diagnosis().summary());
    }
    header.set_tensor_name(FigureName(path, input.tensor_name()));
    return inspector.Plot(header);
  }

  absl::StatusOr<std::string> PlotFile(const Client& client) {
    POSENC_ASSIGN_OR_RETURN(InputTensor whole, input.Open(path));
    header.set_tensor_name(FigureName(path, whole.name));
    TensorSlice tensor(std::move(whole.source));
    POSENC_RETURN_IF_ERROR(
        WithPrefix(Quote(path) + ": ", SelectOneTable(tensor)));
    const int64_t rows = tensor.info().shape(0);
    const int64_t width = *tensor.info().shape().rbegin();

    v1::EncodingDescription encoding;
    encoding.set_axes(std::max<int>(positions.grid().size(), 1));
    if (header.kind() == v1::PLOT_KIND_OVERLAY) {
      POSENC_ASSIGN_OR_RETURN(
          encoding,
          Describe(client, {.width = static_cast<int>(
                                std::min<int64_t>(width, kMaxWidth + 1)),
                            .seq_len = positions.SeqLen(rows)}));
    }
    if (scale.given()) header.set_scale(scale.ForWidth(width));
    POSENC_ASSIGN_OR_RETURN(*header.mutable_positions(),
                            PositionsOfRows(encoding, rows));
    if (window.has_value()) POSENC_RETURN_IF_ERROR(NarrowToRows(tensor));
    // Checked before the first read, which may reorder or decompress the whole
    // file.
    POSENC_RETURN_IF_ERROR(PlottedShape::Of(tensor.info()).status());
    return InspectClient(client).Plot(header, &tensor);
  }

  // Applies --index, and drops leading axes of length 1, so that the first axis
  // holds the positions.
  absl::Status SelectOneTable(TensorSlice& tensor) const {
    const auto& shape = tensor.info().shape();
    const std::string has = "its shape is " + FormatShape(shape);
    google::protobuf::RepeatedField<int64_t> entries;
    if (index.given()) {
      POSENC_RETURN_IF_ERROR(index.CheckSize(shape.size(), "this file"));
      POSENC_RETURN_IF_ERROR(index.ReadInto(entries));
    }
    for (const int64_t entry : entries) {
      if (shape.size() < 3 || entry < 0 || entry >= shape[0]) {
        return InvalidArgument(has,
                               ", which has no table at that --index; "
                               "give one number, from 0, for each axis before "
                               "[positions, width]");
      }
      tensor.Select(entry);
    }
    while (shape.size() > 2 && shape[0] == 1) tensor.Select(0);
    if (shape.empty() || ElementCount(shape) == 0) {
      return InvalidArgument(has, "; give a table with at least one row");
    }
    const int64_t long_axes = shape.size() - absl::c_count(shape, 1);
    const bool rotary = long_axes == 3 && shape[shape.size() - 2] == 2 &&
                        header.kind() != v1::PLOT_KIND_OVERLAY;
    if (long_axes <= 2 || rotary) return absl::OkStatus();
    return InvalidArgument(
        has,
        ", but a plot shows one table of [positions, width]; pick one from a "
        "batch with --index 0, or flatten a grid with --shape -1,",
        *shape.rbegin());
  }

  absl::StatusOr<v1::Positions> PositionsOfRows(
      const v1::EncodingDescription& encoding, int64_t rows) const {
    POSENC_ASSIGN_OR_RETURN(
        const TokenLayout layout,
        TokenLayout::Create(MakeTensorInfo(v1::DTYPE_FLOAT32, {rows, 1}), 0));
    EncodeOptions placed;
    POSENC_RETURN_IF_ERROR(positions.SetPlacement(encoding, layout, placed));
    if (auto* each = std::get_if<TokenPositions>(&placed.placement)) {
      return each->positions;
    }
    const auto* shared = std::get_if<v1::Positions>(&placed.placement);
    return shared != nullptr ? *shared : Range(rows);
  }

  absl::Status NarrowToRows(TensorSlice& tensor) {
    const int64_t rows = tensor.info().shape(0);
    // The engine reports this mismatch.
    if (CountOf(header.positions()) != rows) return absl::OkStatus();
    if (window->first >= rows) {
      return InvalidArgument("--rows starts at ", window->first, ", but ",
                             Quote(path), " has ", rows,
                             " rows; start below that");
    }
    window->end = std::min(window->end, rows);
    tensor.Narrow(window->first, window->end - window->first);
    *header.mutable_positions() = window->Of(header.positions());
    auto& words = *header.mutable_words();
    if (words.size() == rows) {
      words.DeleteSubrange(window->end, rows - window->end);
      words.DeleteSubrange(0, window->first);
    }
    return absl::OkStatus();
  }

  absl::Status SetChannels(const std::string& text) {
    for (const absl::string_view entry : absl::StrSplit(text, ',')) {
      POSENC_RETURN_IF_ERROR(
          ParseFlag(std::string(entry), *header.mutable_channels()->Add()));
    }
    return absl::OkStatus();
  }

  absl::Status SetWords(const std::string& text) {
    // A string in a message must be UTF-8, and an argument need not be.
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
      header.add_words(Printable(word));
    }
    if (!header.words().empty()) return absl::OkStatus();
    return InvalidArgument("it has no words; give one for each row");
  }

  absl::Status SetLimit(const std::string& text) {
    double limit = 0;
    POSENC_RETURN_IF_ERROR(ParseFlag(text, limit));
    header.set_limit(limit);
    return absl::OkStatus();
  }

  absl::Status SetSize(const std::string& text) {
    const absl::StatusOr<std::vector<int64_t>> size = ParseShape(text);
    if (!size.ok() || size->size() != 2 ||
        std::max((*size)[0], (*size)[1]) > std::numeric_limits<int>::max()) {
      return InvalidArgument(Quote(text),
                             " is not a size; write one like 768x512");
    }
    header.set_width((*size)[0]);
    header.set_height((*size)[1]);
    return absl::OkStatus();
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  v1::PlotHeader header;
  std::string path;
  InputFlags input;
  std::string output_path;
  ListFlag index;
  std::optional<RowRange> window;
  ScaleFlag scale;
};

}  // namespace

void AddPlotCommand(Command& program) {
  const auto plot = std::make_shared<PlotCommand>();
  Command& command = program.AddSubcommand(
      "plot", "Draw an encoding, a file or its errors as SVG");
  command.AddOptionalArgument(
      "FILE", "A table or embeddings; without one, the encoding is drawn",
      &plot->path);
  command.AddFlag("-o,--output", "OUT.svg", "The SVG file to write",
                  PathInto(&plot->output_path));
  command.AddFlag("--kind", "KIND",
                  "heatmap (the default), waves, similarity, overlay or error",
                  OneOf<v1::PlotKind>({{"heatmap", v1::PLOT_KIND_HEATMAP},
                                       {"waves", v1::PLOT_KIND_WAVES},
                                       {"similarity", v1::PLOT_KIND_SIMILARITY},
                                       {"overlay", v1::PLOT_KIND_OVERLAY},
                                       {"error", v1::PLOT_KIND_ERROR}},
                                      [plot](v1::PlotKind kind) {
                                        plot->header.set_kind(kind);
                                      }));
  command.AddFlag("--channels", "LIST",
                  "Draw these channels as curves, such as 0,1,20",
                  std::bind_front(&PlotCommand::SetChannels, plot));
  plot->scale.AddTo(command,
                    "With --kind overlay: multiply the embeddings by S, or by "
                    "sqrt(width) (1)");
  command.AddFlag("--words", "TEXT",
                  "With --kind overlay: label the rows with these words",
                  std::bind_front(&PlotCommand::SetWords, plot));
  command.AddFlag("--title", "TEXT", "The figure's title",
                  plot->header.mutable_title());
  command.AddFlag(
      "--limit", "X",
      "The largest magnitude on the colour bar or y axis (automatic)",
      std::bind_front(&PlotCommand::SetLimit, plot));
  command.AddFlag("--size", "WxH",
                  "The maximum size of the plot area, in pixels (768x512)",
                  std::bind_front(&PlotCommand::SetSize, plot));

  command.StartGroup("File");
  plot->input.AddTo(command);
  plot->index.AddTo(command, "index", "LIST",
                    "Which table of a batch: one index for each leading axis");
  command.AddFlag("--rows", "FIRST:END", "Only these rows, such as 100:200",
                  Into(RowRange::Parse, &plot->window));
  plot->positions.AddTableFlags(command);
  plot->spec.AddTo(command);
  plot->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc plot --dim 128 --length 50 -o heatmap.svg
  posenc plot --dim 128 --length 200 --channels 0,1,20,40 -o waves.svg
  posenc plot --learned gpt2 --kind similarity -o similarity.svg
  posenc plot table.npy --rows 0:100 -o table.svg
  posenc plot embeddings.npy --kind overlay --scale sqrt -o overlay.svg
  posenc plot embeddings.npy --kind overlay --words "the cat sat" -o overlay.svg
  posenc plot table.npy --kind error --dim 512 -o error.svg)");
  command.SetAction([plot] { return plot->Run(); });
}

}  // namespace posenc::cli
