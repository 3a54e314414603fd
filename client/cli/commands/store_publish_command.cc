// posenc store publish.

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/store_flags.h"
#include "client/cli/output/version_text.h"
#include "core/base/flags/shapes.h"
#include "core/base/text.h"
#include "core/store/manifest.h"
#include "core/tensor/role.h"

namespace posenc::cli {
namespace {

struct PublishCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(
        v1::NewVersion version,
        target.Get(
            path.empty()
                ? "new row rules"
                : Quote(std::filesystem::path(path).filename().string())));
    if (path.empty() && rule_changes.empty()) {
      return InvalidArgument(
          "there is nothing to publish; give a file or a rule");
    }
    if (path.empty() && !input.given_flag().empty()) {
      return InvalidArgument(input.given_flag(), " needs a file; name one");
    }
    if (!path.empty()) POSENC_RETURN_IF_ERROR(OpenTensors());
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    const StoreClient store(client);
    if (file_rules.has_value() || !rule_changes.empty()) {
      POSENC_ASSIGN_OR_RETURN(
          v1::RowRules rules,
          file_rules ? *file_rules : InheritedRules(store, version));
      for (const auto& change : rule_changes) change(rules);
      *version.mutable_rules() = std::move(rules);
    }
    return ReportPublished(store.Publish(std::move(version), tensors));
  }

  // Opens the tensor that the flags pick. By default, opens those called
  // position, token and token_type, or else the file's only tensor.
  absl::Status OpenTensors() {
    POSENC_ASSIGN_OR_RETURN(const TensorFile file, input.OpenFile(path));
    if (role == v1::TENSOR_ROLE_UNSPECIFIED && input.tensor_name().empty()) {
      POSENC_RETURN_IF_ERROR(OpenByRole(file));
      if (!tensors.empty()) return absl::OkStatus();
    }
    if (role == v1::TENSOR_ROLE_UNSPECIFIED) role = v1::TENSOR_ROLE_POSITION;
    return Add(role, input.Read(file));
  }

  // A file from `store export` also brings its row rules, without which its
  // rows would be misread.
  absl::Status OpenByRole(const TensorFile& file) {
    const auto metadata = file.metadata();
    for (const v1::TensorRole named : kTensorRoles) {
      const std::string name{RoleName(named)};
      if (!absl::c_linear_search(file.names(), name)) continue;
      POSENC_RETURN_IF_ERROR(Add(named, input.Read(file, name)));
      if (named == v1::TENSOR_ROLE_POSITION &&
          metadata.contains("posenc.digest")) {
        file_rules = ReadRules(metadata);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Add(v1::TensorRole as, absl::StatusOr<InputTensor> tensor) {
    if (!tensor.ok()) return tensor.status();
    tensors.push_back(
        {as, sources.emplace_back(std::move(tensor->source)).get()});
    return absl::OkStatus();
  }

  template <typename T>
  Command::Setter Rule(void (v1::RowRules::*set)(T)) {
    return [this, set](const std::string& text) {
      T value = 0;
      absl::Status status = ParseFlag(text, value);
      rule_changes.emplace_back(
          [=](v1::RowRules& rules) { (rules.*set)(value); });
      return status;
    };
  }

  absl::Status SetGrid(const std::string& text) {
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> grid, ParseShape(text));
    rule_changes.emplace_back([grid](v1::RowRules& rules) {
      rules.mutable_grid()->Assign(grid.begin(), grid.end());
    });
    return absl::OkStatus();
  }

  Connection connection;
  NewVersionFlags target;
  std::string path;
  InputFlags input;
  v1::TensorRole role = v1::TENSOR_ROLE_UNSPECIFIED;
  std::optional<v1::RowRules> file_rules;
  std::vector<std::function<void(v1::RowRules&)>> rule_changes;
  std::vector<std::unique_ptr<TensorSource>> sources;
  std::vector<TensorToPublish> tensors;
};

}  // namespace

void AddStorePublishCommand(Command& store) {
  using Rules = v1::RowRules;
  const auto publish = std::make_shared<PublishCommand>();
  Command& command =
      store.AddSubcommand("publish", "Add a version with rows from a file");
  command.AddOptionalArgument(
      "FILE",
      "The table, in any format; leave it out to change only the row rules",
      &publish->path);
  publish->input.AddTo(
      command, "Which tensor (those called position, token and token_type)");
  command.AddFlag("--as", "ROLE", "position (the default), token or token-type",
                  RoleInto(&publish->role));
  publish->target.AddTo(command);
  publish->target.AddStandaloneFlag(command);
  command.StartGroup(
      "Row rules: how the model indexes the table (as in the latest version)");
  command.AddFlag("--offset", "N", "Position p reads row p + N",
                  publish->Rule(&Rules::set_offset));
  command.AddFlag("--padding-row", "R",
                  "Padding tokens get no position, and use this row",
                  publish->Rule(&Rules::set_padding_row));
  command.AddFlag("--padding-token-id", "ID", "The id of the padding token",
                  publish->Rule(&Rules::set_padding_token_id));
  command.AddFlag("--class-rows", "N",
                  "Class-token rows before the first patch",
                  publish->Rule(&Rules::set_class_rows));
  command.AddFlag(
      "--grid", "HxW", "The other rows are the patches of this grid",
      [publish](const std::string& text) { return publish->SetGrid(text); });
  command.AddFlag("--token-scale", "S", "Multiplies the token embeddings",
                  publish->Rule(&Rules::set_token_scale));
  command.AddFlag(
      "--token-types", "ROLE",
      "The tensor that token types index: token-type, or token as in GPT-2",
      OneOf<bool>({{"token-type", false}, {"token", true}},
                  [publish](bool tokens) {
                    publish->rule_changes.emplace_back([tokens](Rules& rules) {
                      rules.set_types_index_tokens(tokens);
                    });
                  }));
  publish->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store publish trained.npy --name tiny
  posenc store publish vocabulary.npy --name tiny --as token --if-latest 3
  posenc store publish patches.npy --name image --grid 14x14 --class-rows 1)");
  command.SetAction([publish] { return publish->Run(); });
}

}  // namespace posenc::cli
