#ifndef POSENC_CLIENT_CLI_FLAGS_INPUT_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_INPUT_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/base/flags/command.h"
#include "core/formats/tensor_file.h"

namespace posenc::cli {

// The flags that say how to read one input file, of any format. A command with
// two files has two of these:
//
//   input.AddTo(command);                   // --tensor, --shape, --dtype, ...
//   before.AddTo(command, "before", input); // --before-tensor, ...
//   POSENC_ASSIGN_OR_RETURN(InputTensor table, input.Open(path));
class InputFlags {
 public:
  // Adds --tensor, --shape, --dtype, --csv-header and --csv-index.
  void AddTo(Command& command,
             const std::string& tensor_help =
                 "Which tensor of a .npz or .safetensors file");

  // Adds the same flags as --PREFIX-tensor and so on. If the file is raw bytes,
  // its shape and dtype default to those of `first`, which must outlive this.
  void AddTo(Command& command, const std::string& prefix,
             const InputFlags& first);

  // Adds them for the file given to --NAME, which holds ids, a mask or
  // positions. Only --NAME-csv-header is shown in --help.
  void AddForList(Command& command, const std::string& name);

  // The tensor that --tensor names, or else the file's only one.
  absl::StatusOr<InputTensor> Open(const std::string& path) const;

  // The same in two steps, to choose among TensorFile::names(). An empty `name`
  // means the value of --tensor. Both ways print the tensor's notes.
  absl::StatusOr<TensorFile> OpenFile(const std::string& path) const;
  absl::StatusOr<InputTensor> Read(const TensorFile& file,
                                   const std::string& name = "") const;

  // Empty without --tensor.
  const std::string& tensor_name() const { return tensor_name_; }

  // DTYPE_UNSPECIFIED without --dtype.
  v1::Dtype dtype() const { return options_.dtype; }

  // One of these flags that the user gave, or "". A command uses it to reject
  // the flag when there is no file.
  const std::string& given_flag() const { return given_flag_; }

 private:
  void AddFlags(Command& command, const std::string& tensor_help);

  // The flag that names the file. Empty for a command's first file.
  std::string file_flag() const;

  // Puts that flag before an error, and adds the prefix to any flags that the
  // error suggests.
  absl::Status NameThisFile(const absl::Status& status) const;

  std::string prefix_ = "--";
  const InputFlags* first_ = nullptr;
  std::string tensor_name_;
  ReadOptions options_;
  std::string given_flag_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_INPUT_FLAGS_H_
