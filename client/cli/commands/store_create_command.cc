// posenc store create.

#include <memory>
#include <optional>
#include <vector>

#include "client/cli/commands/commands.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cli/flags/store_flags.h"
#include "client/cli/output/version_text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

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

  // Also adds the offset rows and class-token rows to the row count.
  absl::Status SetRules(const StoreClient& store,
                        v1::CreateTableRequest& request) const {
    POSENC_ASSIGN_OR_RETURN(v1::RowRules rules,
                            InheritedRules(store, request.target()));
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
  NewVersionFlags target;
  SizeFlags size;
  SpecFlags spec;
  v1::TensorRole role = v1::TENSOR_ROLE_POSITION;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  std::optional<Init> init;
  std::optional<int64_t> seed;
  std::optional<double> stddev;
  std::optional<int32_t> offset;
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
  command.AddFlag("--stddev", "S",
                  "The standard deviation of the normal values (0.02)",
                  &create->stddev);
  command.AddFlag("--dtype", "DTYPE",
                  "float32 (the default), float16, bfloat16 or float64",
                  Into(ParseDtype, &create->dtype));
  command.AddFlag("--as", "ROLE", "position (the default), token or token-type",
                  RoleInto(&create->role));
  command.AddFlag("--offset", "N",
                  "Extra rows before position 0, such as RoBERTa's 2",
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

}  // namespace posenc::cli
