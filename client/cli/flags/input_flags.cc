#include "client/cli/flags/input_flags.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_replace.h"
#include "core/base/flags/shapes.h"
#include "core/base/status.h"
#include "core/tensor/dtype.h"

namespace posenc::cli {
namespace {

// Renames the flags that `message` suggests: --shape to --before-shape, say.
std::string WithFlagPrefix(absl::string_view message,
                           const std::string& prefix) {
  return absl::StrReplaceAll(message, {{" --tensor", " " + prefix + "tensor"},
                                       {" --shape", " " + prefix + "shape"},
                                       {" --dtype", " " + prefix + "dtype"},
                                       {" --csv-", " " + prefix + "csv-"}});
}

}  // namespace

void InputFlags::AddTo(Command& command, const std::string& tensor_help) {
  AddFlags(command, tensor_help);
}

void InputFlags::AddTo(Command& command, const std::string& prefix,
                       const InputFlags& first) {
  prefix_ = "--" + prefix + "-";
  first_ = &first;
  AddFlags(command, "");
}

void InputFlags::AddForList(Command& command, const std::string& name) {
  prefix_ = "--" + name + "-";
  options_.csv_is_list = true;
  AddFlags(command, "");
}

std::string InputFlags::file_flag() const {
  return prefix_ == "--" ? "" : prefix_.substr(0, prefix_.size() - 1);
}

absl::Status InputFlags::NameThisFile(const absl::Status& status) const {
  if (file_flag().empty()) return status;
  return {status.code(),
          file_flag() + ": " + WithFlagPrefix(status.message(), prefix_)};
}

void InputFlags::AddFlags(Command& command, const std::string& tensor_help) {
  const auto add = [&](const std::string& name, const std::string& placeholder,
                       const std::string& help, Command::Setter set) {
    const std::string flag = prefix_ + name;
    std::string shown = help;
    if (first_ != nullptr) {
      shown =
          absl::StrCat("As --", name, ", for the file given to ", file_flag());
    } else if (options_.csv_is_list) {
      shown = name != "csv-header"
                  ? ""
                  : absl::StrCat("Whether its CSV has a header; also ", prefix_,
                                 "csv-index, ", prefix_, "tensor");
    }
    command.AddFlag(
        flag, placeholder, shown,
        [this, flag, set = std::move(set)](const std::string& text) {
          given_flag_ = flag;
          return set(text);
        });
  };
  const auto yes_or_no = [](std::optional<bool>* answer) {
    return OneOf<bool>({{"yes", true}, {"no", false}},
                       [answer](bool yes) { *answer = yes; });
  };
  add("tensor", "NAME", tensor_help, [this](const std::string& text) {
    return ParseFlag(text, tensor_name_);
  });
  add("shape", "SHAPE",
      "The shape of a raw binary file, or a reshape of any file: 50x64, -1x64",
      Into(ParseFileShape, &options_.shape));
  add("dtype", "DTYPE",
      "The dtype of a raw binary or CSV file: float32, float16, bfloat16 or "
      "float64",
      Into(ParseDtype, &options_.dtype));
  add("csv-header", "yes|no",
      "Whether a CSV's first line of numbers is a header",
      yes_or_no(&options_.csv_header));
  add("csv-index", "yes|no", "Whether a CSV's first column labels its rows",
      yes_or_no(&options_.csv_index));
}

absl::StatusOr<InputTensor> InputFlags::Open(const std::string& path) const {
  POSENC_ASSIGN_OR_RETURN(const TensorFile file, OpenFile(path));
  return Read(file);
}

absl::StatusOr<TensorFile> InputFlags::OpenFile(const std::string& path) const {
  ReadOptions options = options_;
  if (first_ != nullptr) {
    options.shape_if_raw = first_->options_.shape;
    options.dtype_if_raw = first_->options_.dtype;
  }
  absl::StatusOr<TensorFile> file = TensorFile::Open(path, std::move(options));
  if (!file.ok()) return NameThisFile(file.status());
  return file;
}

absl::StatusOr<InputTensor> InputFlags::Read(const TensorFile& file,
                                             const std::string& name) const {
  absl::StatusOr<InputTensor> tensor =
      file.Read(name.empty() ? tensor_name_ : name);
  if (!tensor.ok()) return NameThisFile(tensor.status());
  for (const std::string& note : tensor->notes) {
    std::cerr << "posenc: note: " << WithFlagPrefix(note, prefix_) << "\n";
  }
  return tensor;
}

}  // namespace posenc::cli
