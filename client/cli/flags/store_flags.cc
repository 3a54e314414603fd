#include "client/cli/flags/store_flags.h"

#include "core/base/flags/shapes.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

void NewVersionFlags::AddTo(Command& command, const std::string& name_help) {
  command.StartGroup("The new version");
  command.AddFlag("--name", "NAME", name_help, &name_);
  command.AddFlag("--if-latest", "VERSION",
                  "Fail unless this is the latest version; 0 for a new table",
                  &if_latest_);
  command.AddFlag("--request-id", "ID",
                  "Running again with the same id adds no second version",
                  &request_id_);
  command.AddFlag("--source", "TEXT", "A note on where the values came from",
                  &source_);
}

void NewVersionFlags::AddStandaloneFlag(Command& command) {
  command.AddSwitch(
      "--standalone",
      "Do not inherit tensors or row rules from the latest version",
      &standalone_);
}

absl::StatusOr<v1::NewVersion> NewVersionFlags::Get(
    const std::string& source, const std::string& name) const {
  v1::NewVersion target;
  // Text in a message must be UTF-8, which an argument need not be.
  target.set_name(Printable(name_.empty() ? name : name_));
  if (target.name().empty()) {
    return InvalidArgument("no table is named; add --name NAME");
  }
  target.set_request_id(Printable(request_id_));
  target.set_source(source_.empty() ? source : Printable(source_));
  target.set_standalone(standalone_);
  if (if_latest_.has_value()) target.set_if_latest(*if_latest_);
  return target;
}

void SizeFlags::AddTo(Command& command) {
  command.AddFlag("--length", "N", "The number of positions", &length);
  command.AddFlag("--grid", "HxW", "A grid of patches instead, such as 14x14",
                  Into(ParseShape, &grid));
}

absl::StatusOr<std::vector<int64_t>> SizeFlags::Shape() const {
  if (length.has_value() != grid.empty()) {
    return InvalidArgument("give either --length N or --grid HxW");
  }
  const std::vector<int64_t> shape = length ? std::vector{*length} : grid;
  const int64_t bytes =
      ByteSize(MakeTensorInfo(v1::DTYPE_FLOAT16, shape)).value_or(0);
  if (bytes > 0 && bytes <= kMaxStoredBytes) return shape;
  return InvalidArgument(
      length ? "--length" : "--grid", " is ", FormatShape(shape),
      "; a table needs at least one row, and can hold at most ",
      FormatBytes(kMaxStoredBytes));
}

Command::Setter RoleInto(v1::TensorRole* role) {
  return OneOf<v1::TensorRole>(
      {{"position", v1::TENSOR_ROLE_POSITION},
       {"token", v1::TENSOR_ROLE_TOKEN},
       {"token-type", v1::TENSOR_ROLE_TOKEN_TYPE}},
      [role](v1::TensorRole chosen) { *role = chosen; });
}

absl::StatusOr<v1::RowRules> InheritedRules(const StoreClient& store,
                                            const v1::NewVersion& target) {
  if (target.standalone()) return v1::RowRules();
  const absl::StatusOr<v1::TableVersion> latest = store.Get(target.name());
  if (latest.ok()) return latest->rules();
  if (absl::IsNotFound(latest.status())) return v1::RowRules();
  return latest.status();
}

}  // namespace posenc::cli
