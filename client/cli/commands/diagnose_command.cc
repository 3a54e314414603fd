// posenc diagnose.

#include <iostream>
#include <memory>
#include <utility>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/diagnose_inputs.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/move_flag.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/scale_flag.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/diagnosis_text.h"
#include "client/cli/output/svg_output.h"
#include "client/cpp/inspect_client.h"

namespace posenc::cli {
namespace {

constexpr int kExitUnknown = 3;

struct DiagnoseCommand {
  absl::StatusOr<int> Run() {
    POSENC_RETURN_IF_ERROR(CheckFlags());
    POSENC_ASSIGN_OR_RETURN(DiagnoseInputs inputs, OpenInputs());
    std::optional<SvgOutput> figure;
    if (!plot_path.empty()) {
      POSENC_ASSIGN_OR_RETURN(figure, SvgOutput::Open(plot_path));
    }
    POSENC_ASSIGN_OR_RETURN(const Client client, spec.OpenClient(connection));
    POSENC_ASSIGN_OR_RETURN(v1::DiagnoseHeader header,
                            MakeHeader(client, inputs));
    if (move.given()) {
      POSENC_ASSIGN_OR_RETURN(auto from, move.AsDump(header.spec()));
      POSENC_RETURN_IF_ERROR(inputs.Add(v1::DUMP_ROLE_FROM_POSITIONS,
                                        InputTensor{std::move(from)}));
    }
    if (!table_path.empty()) {
      POSENC_RETURN_IF_ERROR(
          inputs.Add(v1::DUMP_ROLE_LEARNED_TABLE, table.Open(table_path)));
    }
    const InspectClient inspector(client);
    POSENC_ASSIGN_OR_RETURN(
        const v1::Diagnosis diagnosis,
        inspector.Diagnose(std::move(header), inputs.tensors()));
    std::cout << (json ? DiagnosisAsJson(diagnosis)
                       : DiagnosisAsText(diagnosis, !spec.any_given() &&
                                                        against_path.empty()));
    if (figure) POSENC_RETURN_IF_ERROR(Draw(inspector, diagnosis, *figure));
    if (diagnosis.verdict() == v1::VERDICT_OK) return kExitOk;
    return diagnosis.verdict() == v1::VERDICT_FAULT ? kExitFault : kExitUnknown;
  }

  absl::Status CheckFlags() const {
    const auto needs = [](absl::string_view flag, absl::string_view other) {
      return InvalidArgument(flag, " goes with ", other,
                             "; add that, or leave it out");
    };
    if (!against_path.empty() && (!before_path.empty() || spec.any_given())) {
      return InvalidArgument(
          "--against already gives the expected table; leave out ",
          before_path.empty() ? "the spec" : "--before");
    }
    if (!before_path.empty() && !sines_path.empty()) {
      return InvalidArgument(
          "pass either --sines (to check a RoPE table) or --before (to check "
          "embeddings), not both");
    }
    if (before_path.empty()) {
      if (!before.given_flag().empty()) {
        return needs(before.given_flag(), "--before");
      }
      if (seq_axis) return needs("--seq-axis", "--before");
      if (scale.given()) return needs("--scale", "--before");
      if (move.given()) return needs("--from-positions", "--before");
    }
    if (table_path.empty() && !table.given_flag().empty()) {
      return needs(table.given_flag(), "--table");
    }
    if (against_path.empty()) {
      if (!against.given_flag().empty()) {
        return needs(against.given_flag(), "--against");
      }
      if (!against_sines_path.empty()) {
        return needs("--against-sines", "--against");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<DiagnoseInputs> OpenInputs() const {
    DiagnoseInputs inputs;
    if (!before_path.empty()) {
      POSENC_RETURN_IF_ERROR(
          inputs.Add(v1::DUMP_ROLE_SUBJECT, input.Open(path)));
      POSENC_RETURN_IF_ERROR(
          inputs.Add(v1::DUMP_ROLE_BEFORE, before.Open(before_path)));
      return inputs;
    }
    POSENC_RETURN_IF_ERROR(inputs.AddTable(input, path, sines_path,
                                           v1::DUMP_ROLE_SUBJECT,
                                           v1::DUMP_ROLE_SUBJECT_SINES));
    if (!against_path.empty()) {
      POSENC_RETURN_IF_ERROR(
          inputs.AddTable(against, against_path, against_sines_path,
                          v1::DUMP_ROLE_AGAINST, v1::DUMP_ROLE_AGAINST_SINES));
    }
    return inputs;
  }

  absl::StatusOr<v1::DiagnoseHeader> MakeHeader(
      const Client& client, const DiagnoseInputs& inputs) const {
    std::optional<TokenLayout> layout;
    if (!before_path.empty()) {
      POSENC_ASSIGN_OR_RETURN(layout,
                              TokenLayout::Create(inputs.subject(), seq_axis));
    }
    POSENC_ASSIGN_OR_RETURN(
        v1::DiagnoseHeader header,
        inputs.StartHeader(client, spec, positions, layout ? &*layout : nullptr,
                           move));
    if (tolerance) header.set_tolerance(*tolerance);
    if (seq_axis) header.set_seq_axis(*seq_axis);
    if (scale.given()) {
      header.set_scale(scale.ForWidth(layout->width()));
    }
    header.set_want_error_map(!plot_path.empty());
    return header;
  }

  absl::Status Draw(const InspectClient& inspector,
                    const v1::Diagnosis& diagnosis, SvgOutput& figure) const {
    if (!diagnosis.has_error_map()) {
      std::cerr << "posenc: note: no error map was drawn, because there is no "
                   "expected table of the same shape\n";
      return absl::OkStatus();
    }
    v1::PlotHeader header;
    header.set_kind(v1::PLOT_KIND_ERROR);
    header.set_tensor_name(FigureName(path, input.tensor_name()));
    *header.mutable_diagnosis() = diagnosis;
    POSENC_ASSIGN_OR_RETURN(const std::string svg,
                            inspector.Plot(std::move(header)));
    return figure.Write(svg);
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  InputFlags input;
  InputFlags before;
  InputFlags against;
  InputFlags table;
  MoveFlag move;
  std::string table_path;
  std::string path;
  std::string sines_path;
  std::string before_path;
  std::string against_path;
  std::string against_sines_path;
  std::string plot_path;
  std::optional<double> tolerance;
  std::optional<int32_t> seq_axis;
  ScaleFlag scale;
  bool json = false;
};

}  // namespace

void AddDiagnoseCommand(Command& program) {
  const auto diagnose = std::make_shared<DiagnoseCommand>();
  Command& command = program.AddSubcommand(
      "diagnose",
      "Say which encoding a table follows, or what is wrong with it");
  command.AddArgument("FILE",
                      "The table, or with --before the encoded embeddings",
                      &diagnose->path);
  diagnose->input.AddTo(command);
  command.AddFlag("--sines", "FILE",
                  "The sines of a RoPE table, if FILE has only its cosines",
                  PathInto(&diagnose->sines_path));
  command.AddFlag("--tolerance", "X",
                  "The largest float32 rounding error to accept (0.001)",
                  &diagnose->tolerance);
  command.AddSwitch("--json", "Print the diagnosis as JSON", &diagnose->json);
  command.AddFlag("--plot", "OUT.svg", "Also draw a heatmap of the errors",
                  PathInto(&diagnose->plot_path));

  command.StartGroup("Comparing two tables");
  command.AddFlag("--against", "FILE", "The table that FILE should equal",
                  PathInto(&diagnose->against_path));
  command.AddFlag("--against-sines", "FILE",
                  "That table's sines, if they are in a separate file",
                  PathInto(&diagnose->against_sines_path));
  diagnose->against.AddTo(command, "against", diagnose->input);

  command.StartGroup("Checking embeddings");
  command.AddFlag("--before", "FILE",
                  "The same embeddings before they were encoded",
                  PathInto(&diagnose->before_path));
  diagnose->before.AddTo(command, "before", diagnose->input);
  command.AddFlag("--seq-axis", "A",
                  "The sequence axis (-2); required if there are four axes",
                  &diagnose->seq_axis);
  diagnose->scale.AddTo(
      command, "The factor that the embeddings should have been multiplied by");
  command.AddFlag("--table", "FILE",
                  "The learned table that should have been added, or that "
                  "biases should come from",
                  PathInto(&diagnose->table_path));
  diagnose->table.AddTo(command, "table", diagnose->input);

  diagnose->positions.AddEncodeFlags(command);
  diagnose->move.AddTo(command);
  diagnose->spec.AddTo(command);
  diagnose->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc diagnose table.npy
  posenc diagnose table.npy --dim 512 --plot errors.svg
  posenc diagnose cos.npy --sines sin.npy --model path/to/llama
  posenc diagnose inv_freq.npy --model path/to/llama
  posenc diagnose port.bin --shape 50x512 --dtype float32 --against python.npy
  posenc diagnose after.npy --before before.npy --model path/to/llama --seq-axis 2

Exit codes: 0 nothing is wrong, 1 it found a problem, 2 the command failed,
3 it cannot tell.)");
  command.SetAction([diagnose] { return diagnose->Run(); });
}

}  // namespace posenc::cli
