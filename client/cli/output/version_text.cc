#include "client/cli/output/version_text.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "core/base/flags/command.h"
#include "core/base/text.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

std::string VersionLabel(const v1::TableVersion& version) {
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
  std::cout << VersionLabel(*version) << "  " << ListTensors(*version) << "\n";
  return kExitOk;
}

}  // namespace posenc::cli
