// posenc extend.

#include <csignal>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/output/extension_text.h"
#include "client/cli/output/proto_json.h"
#include "client/cli/output/svg_output.h"
#include "client/models/extend.h"
#include "client/models/model_files.h"
#include "core/base/flags/shapes.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/extend/rope_methods.h"

namespace posenc::cli {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

// Lets a signal wait until the unfinished folder is removed.
absl::Status WriteFolder(const std::string& model, const std::string& output,
                         v1::PlanExtensionResponse& plan) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, a hangup stays ignored.
    if (std::signal(signal, [](int number) { caught_signal = number; }) ==
        SIG_IGN) {
      std::signal(signal, SIG_IGN);
    }
  }
  absl::Status status = ExtendModel(
      model, output, [] { return caught_signal != 0; }, plan);
  if (caught_signal != 0 && !status.ok()) {
    std::signal(caught_signal, SIG_DFL);
    std::raise(caught_signal);
  }
  return status;
}

struct ExtendCommand {
  absl::StatusOr<int> Run() {
    if (length.has_value() == !image_size.empty()) {
      return InvalidArgument("give either --length or --image-size");
    }
    std::optional<SvgOutput> figure;
    if (plot.has_value()) {
      POSENC_ASSIGN_OR_RETURN(figure, SvgOutput::Open(*plot));
    }
    POSENC_ASSIGN_OR_RETURN(const ModelConfig config, ReadModelConfig(model));
    request.set_config_json(config.json);
    if (length.has_value()) request.set_length(*length);
    request.mutable_image_size()->Assign(image_size.begin(), image_size.end());
    request.set_plot(plot.has_value());
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    absl::StatusOr<v1::PlanExtensionResponse> plan =
        client.PlanExtension(request);
    POSENC_RETURN_IF_ERROR(WithPrefix(Quote(model) + ": ", plan.status()));
    if (figure.has_value() && plan->svg().empty()) {
      return InvalidArgument(
          "--plot compares the ways to scale RoPE, which this model does not "
          "need; leave it out");
    }
    if (output.has_value()) {
      POSENC_RETURN_IF_ERROR(WriteFolder(model, *output, *plan));
    }
    if (figure.has_value()) POSENC_RETURN_IF_ERROR(figure->Write(plan->svg()));
    plan->clear_svg();

    if (json) {
      std::cout << ToJson(*plan) << "\n";
      return kExitOk;
    }
    PrintExtension(*plan);
    std::cout << (output.has_value() ? "\nWrote " + Quote(*output) + ".\n"
                                     : "\nAdd -o DIR to write the model.\n");
    return kExitOk;
  }

  Connection connection;
  v1::PlanExtensionRequest request;
  std::string model;
  std::optional<int64_t> length;
  std::vector<int64_t> image_size;
  std::optional<std::string> output;
  std::optional<std::string> plot;
  bool json = false;
};

}  // namespace

void AddExtendCommand(Command& program) {
  const auto extend = std::make_shared<ExtendCommand>();
  Command& command = program.AddSubcommand(
      "extend", "Give a model a longer context, or another image size");
  command.AddArgument(
      "MODEL", "A transformers model: its folder, or ORG/NAME on the hub",
      &extend->model);
  command.AddFlag("--length", "N", "The number of tokens that it is to take",
                  &extend->length);
  std::vector<std::pair<std::string, v1::ExtensionMethod>> methods;
  for (int number = v1::EXTENSION_METHOD_NONE;
       number <= v1::ExtensionMethod_MAX; ++number) {
    const auto method = static_cast<v1::ExtensionMethod>(number);
    methods.emplace_back(models::MethodName(method), method);
  }
  command.AddFlag("--method", "METHOD",
                  "For RoPE: none, linear, ntk, dynamic, yarn or llama3 (the "
                  "recommended one)",
                  OneOf<v1::ExtensionMethod>(methods, [extend](auto method) {
                    extend->request.set_method(method);
                  }));
  command.AddFlag("--image-size", "N|HxW",
                  "The size of the images that it is to take",
                  Into(ParseShape, &extend->image_size));
  command.AddFlag("-o,--output", "DIR", "Write the model to this new folder",
                  PathInto(&extend->output));
  command.AddFlag("--plot", "FILE",
                  "Draw the comparison of the methods, as SVG",
                  PathInto(&extend->plot));
  command.AddSwitch("--json", "Print the plan as JSON", &extend->json);
  extend->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc extend path/to/model --length 32768 --plot methods.svg
  posenc extend path/to/model --length 32768 --method yarn -o longer
  posenc extend google/vit-base-patch16-224 --image-size 384 -o vit-384)");
  command.SetAction([extend] { return extend->Run(); });
}

}  // namespace posenc::cli
