// What `posenc diagnose` and `posenc plot --kind error` send to be diagnosed.

#ifndef POSENC_CLIENT_CLI_COMMANDS_DIAGNOSE_INPUTS_H_
#define POSENC_CLIENT_CLI_COMMANDS_DIAGNOSE_INPUTS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/input_flags.h"
#include "client/cli/flags/move_flag.h"
#include "client/cli/flags/position_flags.h"
#include "client/cli/flags/spec_flags.h"
#include "client/cpp/inspect_client.h"

namespace posenc::cli {

// The input files of a diagnosis, each with its role. The first is the subject:
// the table or embeddings being checked.
class DiagnoseInputs {
 public:
  // Fails, before any value is read, once the files are too large together.
  absl::Status Add(v1::DumpRole role, absl::StatusOr<InputTensor> tensor);

  // Adds a table. If it has separate sines, they come from `sines_path`, or
  // else from a matching tensor in the same file.
  absl::Status AddTable(const InputFlags& flags, const std::string& path,
                        const std::string& sines_path, v1::DumpRole role,
                        v1::DumpRole sines_role);

  const std::vector<TensorToDiagnose>& tensors() const { return tensors_; }
  const v1::TensorInfo& subject() const { return sources_[0]->info(); }

  bool subject_has_sines() const {
    return tensors_.size() > 1 &&
           tensors_[1].role == v1::DUMP_ROLE_SUBJECT_SINES;
  }

  // A header with the spec and the positions that the flags give, if any.
  // `layout` describes embeddings, and is null for a table.
  absl::StatusOr<v1::DiagnoseHeader> StartHeader(
      const Client& client, const SpecFlags& spec,
      const PositionFlags& positions, const TokenLayout* layout,
      const MoveFlag& move = {}) const;

 private:
  std::vector<std::unique_ptr<TensorSource>> sources_;
  std::vector<TensorToDiagnose> tensors_;
  int64_t bytes_ = 0;  // Of all the tensors.
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_COMMANDS_DIAGNOSE_INPUTS_H_
