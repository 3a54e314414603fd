#include "client/cli/flags/store_flags.h"

#include <iostream>

#include "core/base/text.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

void TargetFlags::AddTo(Command& command, const std::string& name_help) {
  command.StartGroup("The new version");
  command.AddFlag("--name", "NAME", name_help, &name_);
  command.AddFlag("--if-latest", "VERSION",
                  "Fail unless this is the latest version; 0 for a new table",
                  &if_latest_);
  command.AddFlag("--request-id", "ID",
                  "Running again with the same id adds no second version",
                  &request_id_);
  command.AddFlag("--source", "TEXT", "Where it came from, for people",
                  &source_);
}

void TargetFlags::AddStandaloneFlag(Command& command) {
  command.AddSwitch(
      "--standalone",
      "Carry over neither tensors nor rules from the latest version",
      &standalone_);
}

absl::StatusOr<v1::NewVersion> TargetFlags::Get(const std::string& source,
                                                const std::string& name) const {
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

Command::Setter RoleInto(v1::TensorRole* role) {
  return OneOf<v1::TensorRole>(
      {{"position", v1::TENSOR_ROLE_POSITION},
       {"token", v1::TENSOR_ROLE_TOKEN},
       {"token-type", v1::TENSOR_ROLE_TOKEN_TYPE}},
      [role](v1::TensorRole chosen) { *role = chosen; });
}

absl::StatusOr<v1::RowRules> CarriedRules(const StoreClient& store,
                                          const v1::NewVersion& target) {
  if (target.standalone()) return v1::RowRules();
  const absl::StatusOr<v1::TableVersion> latest = store.Get(target.name());
  if (latest.ok()) return latest->rules();
  if (absl::IsNotFound(latest.status())) return v1::RowRules();
  return latest.status();
}

std::string Label(const v1::TableVersion& version) {
  return absl::StrCat(Printable(version.name()), "@", version.version());
}

std::string ListTensors(const v1::TableVersion& version) {
  std::string list;
  for (const v1::RoleTensor& tensor : version.tensors()) {
    absl::StrAppend(&list, list.empty() ? "" : ", ", RoleName(tensor.role()),
                    " ", FormatTensorInfo(tensor.info()));
  }
  return list;
}

absl::StatusOr<int> ReportPublished(
    const absl::StatusOr<v1::TableVersion>& version) {
  if (!version.ok()) return version.status();
  std::cout << Label(*version) << "  " << ListTensors(*version) << "\n";
  return kExitOk;
}

}  // namespace posenc::cli
