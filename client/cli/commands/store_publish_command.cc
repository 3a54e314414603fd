// posenc store create, publish and resize.

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/list_flag.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/flags/store_flags.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/store/manifest.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

// The size of a table: a length, or a grid.
struct SizeFlags {
  void AddTo(Command& command) {
    command.AddFlag("--length", "N", "This many positions", &length);
    command.AddFlag("--grid", "HxW", "Or the cells of a grid, such as 14x14",
                    Into(ParseShape, &grid));
  }

  absl::StatusOr<std::vector<int64_t>> Shape() const {
    if (length.has_value() != grid.empty()) {
      return InvalidArgument("give either --length N or --grid HxW");
    }
    const std::vector<int64_t> shape = length ? std::vector{*length} : grid;
    const int64_t bytes =
        ByteSize(MakeTensorInfo(v1::DTYPE_FLOAT16, shape)).value_or(0);
    if (bytes > 0 && bytes <= kMaxStoredBytes) return shape;
    return InvalidArgument(length ? "--length" : "--grid", " is ",
                           FormatShape(shape),
                           "; ask for at least one row, and "
                           "for no more than fit in ",
                           FormatBytes(kMaxStoredBytes));
  }

  std::optional<int64_t> length;
  std::vector<int64_t> grid;
};

struct CreateCommand {
  enum class Init { kNormal, kZeros, kEncoding };

  absl::StatusOr<int> Run() {
    v1::CreateTableRequest request;
    POSENC_ASSIGN_OR_RETURN(*request.mutable_target(), target.Get());
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape, size.Shape());
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    const StoreClient store(client);
    request.set_role(role);
    request.set_dtype(dtype);
    request.set_rows(ElementCount(shape));
    POSENC_RETURN_IF_ERROR(SetValues(client, request));
    if (role == v1::TENSOR_ROLE_POSITION) {
      POSENC_RETURN_IF_ERROR(SetRules(store, request));
    } else if (offset || !size.grid.empty() || spec.class_rows() != 0) {
      return InvalidArgument(
          "--offset, --grid and --class-rows apply only to a position tensor");
    }
    return ReportPublished(store.Create(std::move(request)));
  }

  absl::Status SetValues(const Client& client,
                         v1::CreateTableRequest& request) const {
    const Init chosen =
        init.value_or(spec.gives_only_size() ? Init::kNormal : Init::kEncoding);
    if (chosen != Init::kNormal && (seed || stddev)) {
      return InvalidArgument("--seed and --stddev apply only to --init normal");
    }
    if (chosen == Init::kEncoding) {
      POSENC_ASSIGN_OR_RETURN(
          const ChosenSpec encoding,
          spec.Choose(client, {.grid = size.grid,
                               .seq_len = [&] { return request.rows(); }}));
      *request.mutable_spec() = encoding.spec;
      return absl::OkStatus();
    }
    if (!spec.gives_only_size()) {
      return InvalidArgument(
          "the flags of an encoding apply only to --init encoding");
    }
    if (!spec.dim()) return InvalidArgument("no width is given; add --dim N");
    if (chosen == Init::kZeros) {
      request.mutable_zeros()->set_dim(*spec.dim());
      return absl::OkStatus();
    }
    v1::NormalValues& normal = *request.mutable_normal();
    normal.set_dim(*spec.dim());
    normal.set_seed(seed.value_or(0));
    if (stddev.has_value()) normal.set_stddev(*stddev);
    return absl::OkStatus();
  }

  // Also adds the rows that come before the first cell.
  absl::Status SetRules(const StoreClient& store,
                        v1::CreateTableRequest& request) const {
    POSENC_ASSIGN_OR_RETURN(v1::RowRules rules,
                            CarriedRules(store, request.target()));
    if (offset.has_value()) rules.set_offset(*offset);
    rules.set_class_rows(request.spec().has_grid()
                             ? request.spec().grid().class_rows()
                             : spec.class_rows());
    rules.mutable_grid()->Assign(size.grid.begin(), size.grid.end());
    request.set_rows(rules.offset() + rules.class_rows() + request.rows());
    *request.mutable_target()->mutable_rules() = std::move(rules);
    return absl::OkStatus();
  }

  Connection connection;
  TargetFlags target;
  SizeFlags size;
  SpecFlags spec;
  v1::TensorRole role = v1::TENSOR_ROLE_POSITION;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  std::optional<Init> init;
  std::optional<int64_t> seed;
  std::optional<double> stddev;
  std::optional<int32_t> offset;
};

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
          file_rules ? *file_rules : CarriedRules(store, version));
      for (const auto& change : rule_changes) change(rules);
      *version.mutable_rules() = std::move(rules);
    }
    return ReportPublished(store.Publish(std::move(version), tensors));
  }

  // Unless the flags pick one, the tensors that are named for their roles, or
  // else the only one.
  absl::Status OpenTensors() {
    POSENC_ASSIGN_OR_RETURN(const TensorFile file, input.OpenFile(path));
    if (role == v1::TENSOR_ROLE_UNSPECIFIED && input.tensor_name().empty()) {
      POSENC_RETURN_IF_ERROR(OpenByRole(file));
      if (!tensors.empty()) return absl::OkStatus();
    }
    if (role == v1::TENSOR_ROLE_UNSPECIFIED) role = v1::TENSOR_ROLE_POSITION;
    return Add(role, input.Read(file));
  }

  // Raw rows that came out of a store would be misread without their rules.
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
  TargetFlags target;
  std::string path;
  InputFlags input;
  v1::TensorRole role = v1::TENSOR_ROLE_UNSPECIFIED;
  std::optional<v1::RowRules> file_rules;
  std::vector<std::function<void(v1::RowRules&)>> rule_changes;
  std::vector<std::unique_ptr<TensorSource>> sources;
  std::vector<TensorToPublish> tensors;
};

struct ResizeCommand {
  absl::StatusOr<int> Run() {
    POSENC_ASSIGN_OR_RETURN(const VersionName from, VersionName::Parse(table));
    POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape, size.Shape());
    v1::ResizeTableRequest request;
    POSENC_ASSIGN_OR_RETURN(*request.mutable_target(),
                            target.Get("", from.name));
    request.set_from_name(from.name);
    request.set_from_version(from.version);
    *request.mutable_resampling() = resampling.To(shape);
    POSENC_ASSIGN_OR_RETURN(const Client client, connection.Open());
    return ReportPublished(StoreClient(client).Resize(std::move(request)));
  }

  Connection connection;
  TargetFlags target;
  SizeFlags size;
  ResamplingFlags resampling;
  std::string table;
};

}  // namespace

void AddStoreCreateCommand(Command& store) {
  using Init = CreateCommand::Init;
  const auto create = std::make_shared<CreateCommand>();
  Command& command = store.AddSubcommand(
      "create", "Start a table from random values, zeros or an encoding");
  create->size.AddTo(command);
  command.AddFlag("--init", "VALUES",
                  "normal, zeros or encoding (normal, unless an encoding's "
                  "flags are given)",
                  OneOf<Init>({{"normal", Init::kNormal},
                               {"zeros", Init::kZeros},
                               {"encoding", Init::kEncoding}},
                              [create](Init init) { create->init = init; }));
  command.AddFlag("--seed", "N", "The seed of the normal values (0)",
                  &create->seed);
  command.AddFlag("--stddev", "S", "Their standard deviation (0.02)",
                  &create->stddev);
  command.AddFlag("--dtype", "DTYPE",
                  "float32 (the default), float16, bfloat16 or float64",
                  Into(ParseDtype, &create->dtype));
  command.AddFlag("--as", "ROLE", "position (the default), token or token-type",
                  RoleInto(&create->role));
  command.AddFlag("--offset", "N", "Rows to put before that of position 0",
                  &create->offset);
  create->target.AddTo(command);
  create->target.AddStandaloneFlag(command);
  create->spec.AddTo(command);
  create->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store create --name tiny --length 512 --dim 64 --seed 1
  posenc store create --name tiny --as token --length 1000 --dim 64 --seed 2
  posenc store create --name waves --length 512 --dim 64 --init encoding
  posenc store create --name image --grid 14x14 --class-rows 1 --dim 192)");
  command.SetAction([create] { return create->Run(); });
}

void AddStorePublishCommand(Command& store) {
  using Rules = v1::RowRules;
  const auto publish = std::make_shared<PublishCommand>();
  Command& command =
      store.AddSubcommand("publish", "Add a version with rows from a file");
  command.AddOptionalArgument(
      "FILE", "Rows in any format; without it, only rules change",
      &publish->path);
  publish->input.AddTo(
      command, "Which tensor (those called position, token and token_type)");
  command.AddFlag("--as", "ROLE", "position (the default), token or token-type",
                  RoleInto(&publish->role));
  publish->target.AddTo(command);
  publish->target.AddStandaloneFlag(command);
  command.StartGroup("Row rules, which otherwise stay as they are");
  command.AddFlag("--offset", "N", "Position p reads row p + N",
                  publish->Rule(&Rules::set_offset));
  command.AddFlag("--padding-row", "R",
                  "Padding takes up no position, and reads this row",
                  publish->Rule(&Rules::set_padding_row));
  command.AddFlag("--padding-token-id", "ID", "The token that is padding",
                  publish->Rule(&Rules::set_padding_token_id));
  command.AddFlag("--class-rows", "N", "Positions before the grid's first cell",
                  publish->Rule(&Rules::set_class_rows));
  command.AddFlag(
      "--grid", "HxW", "The other positions are the cells of this grid",
      [publish](const std::string& text) { return publish->SetGrid(text); });
  command.AddFlag("--token-scale", "S", "What a token's row is multiplied by",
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

void AddStoreResizeCommand(Command& store) {
  const auto resize = std::make_shared<ResizeCommand>();
  Command& command = store.AddSubcommand(
      "resize", "Add a version with more or fewer positions, by interpolation");
  command.AddArgument("TABLE", "NAME or NAME@VERSION", &resize->table);
  resize->size.AddTo(command);
  resize->resampling.AddTo(command);
  resize->target.AddTo(command, "The table to add it to (the same)");
  resize->connection.AddFlags(command);
  command.SetExamples(R"(
  posenc store resize gpt2 --length 4096
  posenc store resize vit@1 --grid 20x30 --name vit-wide)");
  command.SetAction([resize] { return resize->Run(); });
}

}  // namespace posenc::cli
