// posenc describe.

#include <iostream>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/proto_json.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

constexpr int kLineWidth = 80;
constexpr int kLabelWidth = 17;

// Prints `text` in lines that fit, all but the first indented as far as `lead`.
void PrintWrapped(std::string lead, absl::string_view text) {
  const size_t indent = lead.size();
  std::string line = std::move(lead);
  const std::string printable = Printable(text);
  for (const absl::string_view word : absl::StrSplit(printable, ' ')) {
    if (line.size() > indent && line.size() + 1 + word.size() > kLineWidth) {
      std::cout << std::exchange(line, std::string(indent, ' ')) << "\n";
    }
    absl::StrAppend(&line, line.size() > indent ? " " : "", word);
  }
  std::cout << line << "\n";
}

void PrintFact(absl::string_view label, absl::string_view text) {
  PrintWrapped(absl::StrFormat("%-*s", kLabelWidth, label), text);
}

// Prints line(i) for each i below `count`, or for just the first and last few.
void PrintList(int count, bool all, absl::FunctionRef<std::string(int)> line) {
  constexpr int kAtEachEnd = 5;
  for (int i = 0; i < count; ++i) {
    if (!all && count > 16 && i == kAtEachEnd) {
      std::cout << "  ...  (--all lists the rest)\n";
      i = count - kAtEachEnd;
    }
    std::cout << line(i) << "\n";
  }
}

absl::string_view LayoutName(v1::Layout layout) {
  if (layout == v1::LAYOUT_SIN_COS) return "sin-cos";
  return layout == v1::LAYOUT_COS_SIN ? "cos-sin" : "interleaved";
}

void PrintEncoding(const v1::EncodingDescription& encoding, bool all) {
  PrintWrapped("", encoding.summary());
  std::cout << "\n";
  PrintFact("row", absl::StrCat(FormatTensorInfo(encoding.row()), ", ",
                                encoding.bytes_per_row(), " bytes"));
  if (encoding.has_length()) PrintFact("rows", absl::StrCat(encoding.length()));
  const v1::WaveDescription& waves = encoding.waves();
  if (encoding.has_waves()) {
    PrintFact("layout", LayoutName(waves.layout()));
    PrintFact("amplitude", FormatReal(waves.amplitude()));
  }
  if (!encoding.fingerprint().empty()) {
    PrintFact("fingerprint", encoding.fingerprint());
  }
  PrintFact("spec", ToJson(encoding.spec()));

  if (encoding.has_waves()) {
    const bool axes = !waves.pair_axes().empty();
    std::cout << absl::StrFormat("\n%5s %16s %16s%s\n", "pair", "frequency",
                                 "wavelength", axes ? "  axis" : "");
    PrintList(waves.frequencies_size(), all, [&](int i) {
      return absl::StrFormat(
          "%5d %16.9g %16.9g%s", i, waves.frequencies(i), waves.wavelengths(i),
          axes ? absl::StrFormat("%6d", waves.pair_axes(i)) : "");
    });
  }
  if (!encoding.slopes().empty()) {
    std::cout << absl::StrFormat("\n%5s %16s\n", "head", "slope");
    PrintList(encoding.slopes_size(), all, [&](int i) {
      return absl::StrFormat("%5d %16.9g",
                             encoding.spec().alibi().first_head() + i,
                             encoding.slopes(i));
    });
  }
  std::cout << "\n";
}

void PrintModel(const v1::ResolveModelResponse& model) {
  const auto print_values = [](absl::string_view label, const auto& values) {
    for (const v1::ConfigValue& value : values) {
      PrintFact(std::exchange(label, ""),
                absl::StrCat(value.key(), " = ", value.value()));
    }
  };
  PrintFact("model type", model.model_type());
  if (!model.layer_types().empty()) {
    PrintFact("layer types", absl::StrJoin(model.layer_types(), ", "));
  }
  print_values("keys read", model.keys_read());
  print_values("defaults applied", model.defaults_applied());
  if (model.has_max_length()) {
    PrintFact("declared length", absl::StrCat(model.max_length()));
  }
  if (model.has_embedding_scale()) {
    PrintFact("embedding scale", FormatReal(model.embedding_scale()));
  }
  if (model.has_softmax_scale()) {
    PrintFact("softmax scale", FormatReal(model.softmax_scale()));
  }
  for (const std::string& note : model.notes()) PrintFact("note", note);
  std::cout << "\n";
}

void PrintServer(const v1::ServerInfo& server) {
  PrintFact("server", absl::StrCat("posenc ", server.version(), " with ",
                                   server.simd_target(), " kernels"));
  PrintFact(
      "cache",
      absl::StrCat(FormatBytes(server.cache().resident_bytes()), " of ",
                   FormatBytes(server.cache().capacity_bytes()), " in use"));
}

// Takes a length that was only assumed back out of the spec, where someone
// might copy it, and says so.
void MarkAssumption(const ChosenSpec& chosen,
                    v1::EncodingDescription& encoding) {
  v1::EncodingSpec& spec = *encoding.mutable_spec();
  if (chosen.assumed_grid) {
    for (v1::GridAxis& axis : *spec.mutable_grid()->mutable_axes()) {
      axis.clear_length();
    }
    encoding.clear_length();
    *encoding.mutable_summary() +=
        " That shape is assumed: give --grid for another.";
  } else if (chosen.took_seq_len && !spec.rotary().has_frequencies()) {
    v1::RotarySpec& rotary = *spec.mutable_rotary();
    if (rotary.has_dynamic()) rotary.mutable_dynamic()->clear_seq_len();
    if (rotary.has_longrope()) rotary.mutable_longrope()->clear_seq_len();
    *encoding.mutable_summary() +=
        " That length is assumed: give --seq-len for another.";
  } else {
    return;
  }
  encoding.clear_fingerprint();
}

struct DescribeCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    ChosenSpec chosen;
    std::optional<v1::EncodingSpec> asked;
    if (spec.any_given() || !positions.grid().empty()) {
      POSENC_ASSIGN_OR_RETURN(
          chosen,
          spec.Choose(client, {.grid = positions.grid(), .assume_grid = true}));
      asked = chosen.spec;
    }
    POSENC_ASSIGN_OR_RETURN(v1::DescribeResponse described,
                            client.Describe(asked, dtype));
    if (asked.has_value()) {
      MarkAssumption(chosen, *described.mutable_encoding());
    }

    if (json) {
      std::vector<std::pair<std::string, const google::protobuf::Message*>>
          members;
      if (asked.has_value()) {
        members.emplace_back("encoding", &described.encoding());
      }
      if (chosen.model.has_value()) {
        members.emplace_back("model", &*chosen.model);
      }
      members.emplace_back("server", &described.server());
      std::cout << ToJsonObject(members) << "\n";
      return kExitOk;
    }
    if (asked.has_value()) PrintEncoding(described.encoding(), all);
    if (chosen.model.has_value()) PrintModel(*chosen.model);
    PrintServer(described.server());
    return kExitOk;
  }

  Connection connection;
  SpecFlags spec;
  PositionFlags positions;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  bool json = false;
  bool all = false;
};

}  // namespace

void AddDescribeCommand(Command& program) {
  const auto describe = std::make_shared<DescribeCommand>();
  Command& command = program.AddSubcommand(
      "describe", "Say what an encoding is, or what the server runs on");
  command.AddSwitch("--json", "Print everything, as JSON", &describe->json);
  command.AddSwitch("--all", "List every frequency or slope", &describe->all);
  command.AddFlag("--dtype", "DTYPE", "The dtype to size a row for (float32)",
                  Into(ParseDtype, &describe->dtype));
  describe->positions.AddGridFlag(command);
  describe->spec.AddTo(command);
  describe->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc describe --dim 512
  posenc describe --model path/to/model --json
  posenc describe --server localhost:50051)");
  command.SetAction([describe] { return describe->Run(); });
}

}  // namespace posenc::cli
