// Streams one tensor from or to a file, in memory that does not grow with it.
// Every error names the file. docs/reference/file-formats.md describes the
// formats.

#ifndef POSENC_CORE_FORMATS_TENSOR_FILE_H_
#define POSENC_CORE_FORMATS_TENSOR_FILE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/csv/writer.h"
#include "core/formats/file_format.h"
#include "core/formats/input_tensor.h"
#include "core/formats/io/atomic_file.h"
#include "core/tensor/stream.h"

namespace posenc {

class NpzFile;
class SafetensorsFile;

// An open file or pipe of any format that posenc reads, recognised by its
// content: .npy, .npz, safetensors, CSV or raw bytes. One thread at a time may
// use it and the sources of a .npz file.
class TensorFile {
 public:
  static absl::StatusOr<TensorFile> Open(const std::string& path,
                                         ReadOptions options = {});

  // The same for a file that is open. It ignores `input.format`.
  static absl::StatusOr<TensorFile> Open(InputFile input, ReadOptions options);

  FileFormat format() const { return input_.format; }

  // The tensors of a .npz or safetensors file, in its order. The other formats
  // hold one tensor with no name, and this is empty.
  const std::vector<std::string>& names() const { return names_; }

  // Those of a safetensors file, and otherwise none.
  std::map<std::string, std::string> metadata() const;

  // The tensor called `name`, or with no name the only one; otherwise the error
  // lists them. The name has no effect on a format without names. The result
  // may outlive this object. Booleans and small or unsigned integers are read
  // as int32 or int64.
  //
  // A CSV is parsed whole, now. Of the others only a header is read.
  absl::StatusOr<InputTensor> Read(const std::string& name = "") const;

 private:
  TensorFile(InputFile input, ReadOptions options)
      : input_(std::move(input)), options_(std::move(options)) {}

  absl::StatusOr<InputTensor> ReadAsStored(const std::string& name) const;

  InputFile input_;
  ReadOptions options_;
  std::vector<std::string> names_;
  std::shared_ptr<const NpzFile> npz_;
  std::shared_ptr<const SafetensorsFile> safetensors_;
};

// The source of TensorFile::Open(path).Read(tensor_name).
absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const std::string& path, const std::string& tensor_name = "");

struct TensorFileOptions {
  // For safetensors only.
  std::string tensor_name = "tensor";
  std::map<std::string, std::string> metadata;

  // For CSV only: how many trailing axes make a line. With 0, each value does.
  int csv_line_axes = 1;
};

// Writes a file that appears, whole, on Commit(). Without that, nothing is left
// behind and an existing file stays as it was. The path may be that of an open
// input. After one failure, every later call fails in the same way.
class TensorFileWriter : public TensorSink {
 public:
  // The extension chooses the format: .npy, .safetensors or .csv, in any case.
  // Fails for any other, and for a path that cannot be written.
  static absl::StatusOr<std::unique_ptr<TensorFileWriter>> Create(
      const std::string& path, TensorFileOptions options = {});

  absl::Status Begin(const v1::TensorInfo& info) override;
  absl::Status Append(ByteSpan bytes) override;

  // Fails unless every byte that Begin() declared has come.
  absl::Status Commit();

 private:
  TensorFileWriter(std::string path, FileFormat format,
                   TensorFileOptions options, std::unique_ptr<AtomicFile> file)
      : path_(std::move(path)),
        format_(format),
        options_(std::move(options)),
        file_(std::move(file)) {}

  // Records a failure, unless `holds` or there is one already.
  void Require(bool holds, absl::string_view otherwise);

  absl::StatusOr<std::string> StartFormat(const v1::TensorInfo& info);
  absl::Status AppendCsv(ByteSpan bytes);

  std::string path_;
  FileFormat format_;
  TensorFileOptions options_;
  std::unique_ptr<AtomicFile> file_;
  std::optional<CsvEncoder> csv_;

  int64_t element_size_ = 0;  // 0 until Begin().
  int64_t missing_bytes_ = 0;
  absl::Status status_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_TENSOR_FILE_H_
