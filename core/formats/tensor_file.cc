#include "core/formats/tensor_file.h"

#include "absl/memory/memory.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/npy.h"
#include "core/formats/safetensors.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::StatusOr<std::unique_ptr<TensorSource>> OpenNpy(const InputFile& input) {
  POSENC_ASSIGN_OR_RETURN(const std::string start,
                          input.ReadStart(kMaxNpyHeaderBytes));
  const absl::StatusOr<StoredTensor> tensor = ParseNpyHeader(start, input.size);
  POSENC_RETURN_IF_ERROR(input.Blame(tensor.status()));
  return OpenStoredTensor(input.file, *tensor);
}

absl::StatusOr<std::unique_ptr<TensorSource>> OpenSafetensors(
    const InputFile& input, const std::string& tensor_name) {
  POSENC_ASSIGN_OR_RETURN(const auto file, SafetensorsFile::Open(input));
  const size_t count = file.entries().size();
  if (!tensor_name.empty()) return file.OpenTensor(tensor_name);
  if (count == 1) return file.OpenTensor(file.entries().front().name);
  return input.Blame(
      count == 0
          ? InvalidArgument("it holds no tensors; check that it is the right "
                            "file")
          : InvalidArgument("it holds ", count, " tensors: ",
                            file.ListTensors(), "; choose one with --tensor"));
}

absl::Status CannotWrite(const std::string& path, const absl::Status& reason) {
  return WithPrefix("cannot write " + Quote(path) + ": ", reason);
}

}  // namespace

absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const std::string& path, const std::string& tensor_name) {
  POSENC_ASSIGN_OR_RETURN(const InputFile input, InputFile::Open(path));
  return OpenTensorFile(input, tensor_name);
}

absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const InputFile& input, const std::string& tensor_name) {
  return input.format == FileFormat::kNpy ? OpenNpy(input)
                                          : OpenSafetensors(input, tensor_name);
}

absl::StatusOr<std::unique_ptr<TensorFileWriter>> TensorFileWriter::Create(
    const std::string& path, TensorFileOptions options) {
  // The path comes first, so that a directory is refused as one.
  POSENC_ASSIGN_OR_RETURN(auto file, AtomicFile::Create(path));
  POSENC_ASSIGN_OR_RETURN(const FileFormat format, FormatOfExtension(path));
  return absl::WrapUnique(
      new TensorFileWriter(path, format, std::move(options), std::move(file)));
}

void TensorFileWriter::SetMetadata(std::string key, std::string value) {
  Require(element_size_ == 0, "SetMetadata() came after Begin()");
  options_.metadata.insert_or_assign(std::move(key), std::move(value));
}

void TensorFileWriter::SetCsvLineAxes(int axes) {
  Require(element_size_ == 0, "SetCsvLineAxes() came after Begin()");
  options_.csv_line_axes = axes;
}

absl::Status TensorFileWriter::Begin(const v1::TensorInfo& info) {
  Require(element_size_ == 0, "Begin() came twice");
  POSENC_RETURN_IF_ERROR(status_);
  const absl::StatusOr<std::string> header = StartFormat(info);
  status_ = header.ok() ? file_->Append(AsBytes(*header))
                        : CannotWrite(path_, header.status());
  return status_;
}

absl::Status TensorFileWriter::Append(ByteSpan bytes) {
  Require(element_size_ != 0, "Append() came before Begin()");
  POSENC_RETURN_IF_ERROR(status_);
  Require(std::ssize(bytes) <= missing_bytes_,
          "more bytes arrived than were declared");
  Require(bytes.size() % element_size_ == 0, "part of an element arrived");
  POSENC_RETURN_IF_ERROR(status_);
  missing_bytes_ -= bytes.size();
  status_ = csv_ ? AppendCsv(bytes) : file_->Append(bytes);
  return status_;
}

absl::Status TensorFileWriter::Commit() {
  Require(element_size_ != 0, "no tensor arrived");
  Require(missing_bytes_ == 0,
          absl::StrCat("the last ", missing_bytes_, " bytes did not arrive"));
  POSENC_RETURN_IF_ERROR(status_);
  return file_->Commit();
}

void TensorFileWriter::Require(bool holds, absl::string_view otherwise) {
  if (holds) return;
  status_.Update(CannotWrite(path_, absl::FailedPreconditionError(otherwise)));
}

// Gets ready for the data of `info`, and returns what goes before it.
absl::StatusOr<std::string> TensorFileWriter::StartFormat(
    const v1::TensorInfo& info) {
  POSENC_ASSIGN_OR_RETURN(missing_bytes_, ByteSize(info));
  element_size_ = DtypeSize(info.dtype());
  if (format_ == FileFormat::kNpy) return BuildNpyHeader(info);
  if (format_ == FileFormat::kSafetensors) {
    return BuildSafetensorsHeader({{options_.tensor_name, info}},
                                  options_.metadata);
  }
  csv_.emplace(info, options_.csv_line_axes);
  return "";
}

absl::Status TensorFileWriter::AppendCsv(ByteSpan bytes) {
  constexpr int64_t kPieceBytes = 64 * kKiB;  // Text is several times larger.
  for (size_t offset = 0; offset < bytes.size(); offset += kPieceBytes) {
    const std::string text = csv_->Encode(bytes.subspan(offset, kPieceBytes));
    POSENC_RETURN_IF_ERROR(file_->Append(AsBytes(text)));
  }
  return absl::OkStatus();
}

absl::Status CheckFormatHolds(const std::string& path, v1::Dtype dtype) {
  POSENC_ASSIGN_OR_RETURN(const FileFormat format, FormatOfExtension(path));
  if (format != FileFormat::kNpy) return absl::OkStatus();
  return CannotWrite(path, CheckNpyHolds(dtype));
}

}  // namespace posenc
