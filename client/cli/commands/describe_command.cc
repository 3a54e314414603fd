// posenc describe.

#include <iostream>
#include <memory>
#include <string>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/rope_seq_len.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/output/description_text.h"
#include "client/cli/output/model_text.h"
#include "client/cli/output/proto_json.h"
#include "core/tensor/dtype.h"

namespace posenc::cli {
namespace {

// If a length was only assumed, says so in the summary, and removes it from the
// spec so that nobody copies it.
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
  } else if (chosen.assumed_seq_len && !spec.rotary().has_frequencies()) {
    ClearSeqLen(*spec.mutable_rotary());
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
    if (!against.empty()) return Compare(client);
    ChosenSpec chosen;
    std::optional<v1::EncodingSpec> asked;
    if (spec.any_given() || !positions.grid().empty()) {
      POSENC_ASSIGN_OR_RETURN(
          chosen, spec.Choose(client, {.grid = positions.grid(),
                                       .merge_size = positions.merge_size(),
                                       .describes = true}));
      if (!chosen.model || chosen.model->summary().empty()) asked = chosen.spec;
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
    if (chosen.model.has_value()) {
      POSENC_RETURN_IF_ERROR(PrintModel(client, *chosen.model));
    }
    PrintServer(described.server());
    return kExitOk;
  }

  absl::StatusOr<int> Compare(const Client& client) const {
    if (spec.model().name.empty() || !spec.gives_only_model() ||
        !positions.grid().empty()) {
      return InvalidArgument(
          "--against compares two models; give it --model, and no other flag "
          "of "
          "an encoding but --layer or --layer-type");
    }
    POSENC_ASSIGN_OR_RETURN(const OpenedModel first, spec.model().Open());
    POSENC_ASSIGN_OR_RETURN(const OpenedModel second,
                            spec.model().Open("--against", against));
    // These give errors that name the file.
    POSENC_RETURN_IF_ERROR(first.Resolve(client, /*describe=*/true).status());
    POSENC_RETURN_IF_ERROR(second.Resolve(client, /*describe=*/true).status());
    v1::CompareModelsRequest request;
    *request.mutable_model() = first.request;
    *request.mutable_against() = second.request;
    POSENC_ASSIGN_OR_RETURN(const v1::CompareModelsResponse comparison,
                            client.CompareModels(request));
    if (json) {
      std::cout << ToJsonObject({{"comparison", &comparison}}) << "\n";
    } else {
      PrintComparison(comparison);
    }
    return comparison.same() ? kExitOk : kExitFault;
  }

  Connection connection;
  std::string against;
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
      "describe",
      "Show an encoding's settings and frequencies, and the server's version");
  command.AddSwitch("--json", "Print everything, as JSON", &describe->json);
  command.AddSwitch("--all", "List every frequency or slope", &describe->all);
  command.AddFlag("--dtype", "DTYPE",
                  "The dtype for the size of a row in bytes (float32)",
                  Into(ParseDtype, &describe->dtype));
  command.AddFlag("--against", "MODEL",
                  "Say whether --model has the encoding of this other model",
                  PathInto(&describe->against));
  describe->positions.AddGridFlag(command);
  describe->spec.AddTo(command);
  describe->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc describe --dim 512
  posenc describe --model HuggingFaceTB/SmolLM2-135M-Instruct
  posenc describe --model path/to/model --json
  posenc describe --model model.gguf --against path/to/model
  posenc describe --server localhost:50051)");
  command.SetAction([describe] { return describe->Run(); });
}

}  // namespace posenc::cli
