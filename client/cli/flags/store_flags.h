// What the subcommands of `posenc store` share.

#ifndef POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/store_client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// The flags of every command that adds a version: --name, --if-latest and so
// on.
class NewVersionFlags {
 public:
  // With `name_help` as the help of --name.
  void AddTo(Command& command,
             const std::string& name_help = "The table to add a version to");
  void AddStandaloneFlag(Command& command);

  // `source` and `name` are the defaults for --source and --name. Fails if
  // there is no name at all.
  absl::StatusOr<v1::NewVersion> Get(const std::string& source = "",
                                     const std::string& name = "") const;

 private:
  std::string name_;
  std::string request_id_;
  std::string source_;
  std::optional<int64_t> if_latest_;
  bool standalone_ = false;
};

// The size of a table: --length or --grid.
struct SizeFlags {
  void AddTo(Command& command);

  // Fails unless exactly one of the two was given, and the size can be stored.
  absl::StatusOr<std::vector<int64_t>> Shape() const;

  std::optional<int64_t> length;
  std::vector<int64_t> grid;
};

// A setter for a flag that names one of a version's tensors.
Command::Setter RoleInto(v1::TensorRole* role);

// The row rules that `target` would inherit if it were published now.
absl::StatusOr<v1::RowRules> InheritedRules(const StoreClient& store,
                                            const v1::NewVersion& target);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_STORE_FLAGS_H_
