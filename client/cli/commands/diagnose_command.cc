// posenc diagnose.

#include <cmath>
#include <iostream>
#include <memory>
#include <utility>

#include "client/cli/commands/commands.h"
#include "client/cli/commands/diagnose_inputs.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/diagnosis_text.h"
#include "client/cli/output/svg_output.h"
#include "client/cpp/inspect_client.h"
#include "core/base/text.h"

namespace posenc::cli {
namespace {

constexpr int kExitFault = 1;
constexpr int kExitUnknown = 3;

struct DiagnoseCommand {
  absl::StatusOr<int> Run() {
    POSENC_RETURN_IF_ERROR(CheckFlags());
    POSENC_ASSIGN_OR_RETURN(const Dumps dumps, OpenDumps());
    std::optional<SvgOutput> figure;
    if (!plot_path.empty()) {
      POSENC_ASSIGN_OR_RETURN(figure, SvgOutput::Open(plot_path));
    }
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    POSENC_ASSIGN_OR_RETURN(v1::DiagnoseHeader header,
                            MakeHeader(client, dumps));
    const InspectClient inspector(client);
    POSENC_ASSIGN_OR_RETURN(
        const v1::Diagnosis diagnosis,
        inspector.Diagnose(std::move(header), dumps.tensors()));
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
          "--against says what the table should be; leave out ",
          before_path.empty() ? "the spec" : "--before");
    }
    if (!before_path.empty() && !sines_path.empty()) {
      return InvalidArgument(
          "--sines is for a table, and --before for "
          "embeddings; keep one");
    }
    if (before_path.empty()) {
      if (!before.given_flag().empty()) {
        return needs(before.given_flag(), "--before");
      }
      if (seq_axis) return needs("--seq-axis", "--before");
      if (scale || scale_is_sqrt) return needs("--scale", "--before");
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

  absl::StatusOr<Dumps> OpenDumps() const {
    Dumps dumps;
    if (!before_path.empty()) {
      POSENC_RETURN_IF_ERROR(
          dumps.Add(v1::DUMP_ROLE_SUBJECT, input.Open(path)));
      POSENC_RETURN_IF_ERROR(
          dumps.Add(v1::DUMP_ROLE_BEFORE, before.Open(before_path)));
      return dumps;
    }
    POSENC_RETURN_IF_ERROR(dumps.AddTable(input, path, sines_path,
                                          v1::DUMP_ROLE_SUBJECT,
                                          v1::DUMP_ROLE_SUBJECT_SINES));
    if (!against_path.empty()) {
      POSENC_RETURN_IF_ERROR(
          dumps.AddTable(against, against_path, against_sines_path,
                         v1::DUMP_ROLE_AGAINST, v1::DUMP_ROLE_AGAINST_SINES));
    }
    return dumps;
  }

  absl::StatusOr<v1::DiagnoseHeader> MakeHeader(const Client& client,
                                                const Dumps& dumps) const {
    std::optional<TokenLayout> layout;
    if (!before_path.empty()) {
      absl::StatusOr<TokenLayout> found =
          TokenLayout::Create(dumps.subject(), seq_axis);
      if (!found.ok()) return WithPrefix(Quote(path) + ": ", found.status());
      layout = *found;
    }
    POSENC_ASSIGN_OR_RETURN(v1::DiagnoseHeader header,
                            dumps.StartHeader(client, spec, positions,
                                              layout ? &*layout : nullptr));
    if (tolerance) header.set_tolerance(*tolerance);
    if (seq_axis) header.set_seq_axis(*seq_axis);
    if (scale || scale_is_sqrt) {
      header.set_scale(scale.value_or(std::sqrt(layout->width())));
    }
    header.set_want_error_map(!plot_path.empty());
    return header;
  }

  absl::Status Draw(const InspectClient& inspector,
                    const v1::Diagnosis& diagnosis, SvgOutput& figure) const {
    if (!diagnosis.has_error_map()) {
      std::cerr << "posenc: note: there was nothing of its shape to compare it "
                   "with, so no error map was drawn\n";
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

  absl::Status SetScale(const std::string& text) {
    scale_is_sqrt = text == "sqrt";
    return scale_is_sqrt ? absl::OkStatus() : ParseFlag(text, scale);
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  InputFlags input;
  InputFlags before;
  InputFlags against;
  std::string path;
  std::string sines_path;
  std::string before_path;
  std::string against_path;
  std::string against_sines_path;
  std::string plot_path;
  std::optional<double> tolerance;
  std::optional<int32_t> seq_axis;
  std::optional<double> scale;
  bool scale_is_sqrt = false;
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
                  "The sines of a rotary table, if FILE has its cosines",
                  PathInto(&diagnose->sines_path));
  command.AddFlag("--tolerance", "X",
                  "How much float32 noise to accept (0.001)",
                  &diagnose->tolerance);
  command.AddSwitch("--json", "Answer in JSON", &diagnose->json);
  command.AddFlag("--plot", "OUT.svg", "Also draw where the errors lie",
                  PathInto(&diagnose->plot_path));

  command.StartGroup("Another table that it should equal");
  command.AddFlag("--against", "FILE", "That table",
                  PathInto(&diagnose->against_path));
  command.AddFlag("--against-sines", "FILE", "Its sines, if they are apart",
                  PathInto(&diagnose->against_sines_path));
  diagnose->against.AddTo(command, "against", diagnose->input);

  command.StartGroup("Embeddings");
  command.AddFlag("--before", "FILE",
                  "The same embeddings before they were encoded",
                  PathInto(&diagnose->before_path));
  diagnose->before.AddTo(command, "before", diagnose->input);
  command.AddFlag("--seq-axis", "A",
                  "The axis of tokens (-2); required for four axes",
                  &diagnose->seq_axis);
  command.AddFlag(
      "--scale", "S",
      "What should have multiplied them; sqrt is that of their width",
      [diagnose](const std::string& text) { return diagnose->SetScale(text); });

  diagnose->positions.AddEncodeFlags(command);
  diagnose->spec.AddTo(command);
  diagnose->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc diagnose table.npy
  posenc diagnose table.npy --dim 512 --plot errors.svg
  posenc diagnose cos.npy --sines sin.npy --model path/to/llama
  posenc diagnose port.bin --shape 50x512 --dtype float32 --against python.npy
  posenc diagnose after.npy --before before.npy --model path/to/llama --seq-axis 2

Exits with 0 if all is well, 1 for a fault, 2 for an error, 3 if it cannot tell.)");
  command.SetAction([diagnose] { return diagnose->Run(); });
}

}  // namespace posenc::cli
