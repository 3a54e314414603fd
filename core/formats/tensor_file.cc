#include "core/formats/tensor_file.h"

#include "absl/memory/memory.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/csv/reader.h"
#include "core/formats/npy.h"
#include "core/formats/npz.h"
#include "core/formats/raw.h"
#include "core/formats/safetensors.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// Reads from a NpzFile or a SafetensorsFile whose tensors are `names`.
template <typename Archive>
absl::StatusOr<InputTensor> ReadNamed(const InputFile& input,
                                      const Archive& archive,
                                      const std::vector<std::string>& names,
                                      const std::string& name) {
  if (name.empty() && names.size() != 1) {
    return input.WithFileName(
        names.empty()
            ? InvalidArgument("it holds no tensors; check that it is the right "
                              "file")
            : InvalidArgument("it holds ", names.size(),
                              " tensors: ", archive.ListTensors(),
                              "; choose one with --tensor"));
  }
  InputTensor tensor = {.name = name.empty() ? names.front() : name};
  POSENC_ASSIGN_OR_RETURN(tensor.source, archive.OpenTensor(tensor.name));
  return tensor;
}

absl::Status CannotWrite(const std::string& path, const absl::Status& reason) {
  return WithPrefix("cannot write " + Quote(path) + ": ", reason);
}

ReadOptions OptionsIfRaw(ReadOptions options) {
  if (!options.shape) options.shape = options.shape_if_raw;
  if (options.dtype == v1::DTYPE_UNSPECIFIED) {
    options.dtype = options.dtype_if_raw;
  }
  return options;
}

}  // namespace

absl::StatusOr<TensorFile> TensorFile::Open(const std::string& path,
                                            ReadOptions options) {
  POSENC_ASSIGN_OR_RETURN(
      InputFile input,
      InputFile::Open(path, MaxRawBytes(OptionsIfRaw(options))));
  return Open(std::move(input), std::move(options));
}

absl::StatusOr<TensorFile> TensorFile::Open(InputFile input,
                                            ReadOptions options) {
  ReadOptions if_raw = OptionsIfRaw(options);
  POSENC_ASSIGN_OR_RETURN(const std::string start,
                          input.ReadStart(kSignatureBytes));
  const absl::StatusOr<FileFormat> format =
      DetectFormat(start, MaxRawBytes(if_raw).has_value());
  POSENC_RETURN_IF_ERROR(input.WithFileName(format.status()));
  input.format = *format;
  if (input.format == FileFormat::kRaw) options = std::move(if_raw);
  TensorFile file(std::move(input), std::move(options));
  if (file.format() == FileFormat::kNpz) {
    POSENC_ASSIGN_OR_RETURN(NpzFile npz, NpzFile::Open(file.input_));
    file.names_ = npz.names();
    file.npz_ = std::make_shared<NpzFile>(std::move(npz));
  } else if (file.format() == FileFormat::kSafetensors) {
    POSENC_ASSIGN_OR_RETURN(auto opened, SafetensorsFile::Open(file.input_));
    for (const SafetensorsEntry& entry : opened.entries()) {
      file.names_.push_back(entry.name);
    }
    file.safetensors_ = std::make_shared<SafetensorsFile>(std::move(opened));
  }
  return file;
}

std::map<std::string, std::string> TensorFile::metadata() const {
  if (safetensors_ == nullptr) return {};
  return safetensors_->metadata();
}

absl::StatusOr<InputTensor> TensorFile::Read(const std::string& name) const {
  POSENC_ASSIGN_OR_RETURN(InputTensor tensor, ReadAsStored(name));
  const v1::TensorInfo& info = tensor.source->info();
  if (options_.dtype != v1::DTYPE_UNSPECIFIED &&
      options_.dtype != info.dtype()) {
    return input_.WithFileName(
        InvalidArgument("it holds ", FormatTensorInfo(info), ", not ",
                        DtypeName(options_.dtype),
                        "; leave out --dtype, which is for raw bytes and CSV"));
  }
  if (options_.shape) {
    auto reshaped = Reshape(std::move(tensor.source), *options_.shape);
    POSENC_RETURN_IF_ERROR(input_.WithFileName(reshaped.status()));
    tensor.source = *std::move(reshaped);
  }
  return tensor;
}

absl::StatusOr<InputTensor> TensorFile::ReadAsStored(
    const std::string& name) const {
  if (npz_ != nullptr) return ReadNamed(input_, *npz_, names_, name);
  if (safetensors_ != nullptr) {
    return ReadNamed(input_, *safetensors_, names_, name);
  }
  if (format() == FileFormat::kCsv) return ReadCsv(input_, options_);
  POSENC_ASSIGN_OR_RETURN(auto source, format() == FileFormat::kNpy
                                           ? OpenNpy(input_)
                                           : OpenRaw(input_, options_));
  return InputTensor{std::move(source)};
}

absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const std::string& path, const std::string& tensor_name) {
  POSENC_ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  POSENC_ASSIGN_OR_RETURN(InputTensor tensor, file.Read(tensor_name));
  return std::move(tensor.source);
}

absl::StatusOr<std::unique_ptr<TensorFileWriter>> TensorFileWriter::Create(
    const std::string& path, TensorFileOptions options) {
  // The path comes first, so that a directory is refused as one.
  POSENC_ASSIGN_OR_RETURN(auto file, AtomicFile::Create(path));
  POSENC_ASSIGN_OR_RETURN(const FileFormat format, FormatOfExtension(path));
  return absl::WrapUnique(
      new TensorFileWriter(path, format, std::move(options), std::move(file)));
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

}  // namespace posenc
