// What the subcommands of `posenc store` share.

#ifndef POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/store_client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// The flags that say where a new version goes, and on what terms.
class TargetFlags {
 public:
  // With `name_help` as the help of --name.
  void AddTo(Command& command,
             const std::string& name_help = "The table to add a version to");
  void AddStandaloneFlag(Command& command);

  // Takes `name` if there is no --name, and fails if that is empty too. A
  // missing --source is `source`.
  absl::StatusOr<v1::NewVersion> Get(const std::string& source = "",
                                     const std::string& name = "") const;

 private:
  std::string name_;
  std::string request_id_;
  std::string source_;
  std::optional<int64_t> if_latest_;
  bool standalone_ = false;
};

// A setter for a flag that names one of a version's tensors.
Command::Setter RoleInto(v1::TensorRole* role);

// The rules that `target` would carry over if it were published now.
absl::StatusOr<v1::RowRules> CarriedRules(const StoreClient& store,
                                          const v1::NewVersion& target);

// "gpt2@1".
std::string Label(const v1::TableVersion& version);

// "position float32 [1024, 768], token float32 [50257, 768]".
std::string ListTensors(const v1::TableVersion& version);

// Prints the new version on one line, and returns the exit code.
absl::StatusOr<int> ReportPublished(
    const absl::StatusOr<v1::TableVersion>& version);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_
