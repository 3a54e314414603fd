// Streams one tensor from or to a file, in memory that does not grow with it.
// Every error names the file. docs/file-formats.md describes the formats.

#ifndef POSENC_CORE_FORMATS_TENSOR_FILE_H_
#define POSENC_CORE_FORMATS_TENSOR_FILE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/formats/csv.h"
#include "core/formats/file_format.h"
#include "core/io/atomic_file.h"
#include "core/tensor/stream.h"

namespace posenc {

// Opens a .npy or safetensors file or pipe, recognised by its content. Booleans
// and small or unsigned integers are read as int32 or int64.
//
// `tensor_name` picks a tensor of a safetensors file, and may be empty if there
// is only one. It has no effect on a .npy file.
absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const std::string& path, const std::string& tensor_name = "");
absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensorFile(
    const InputFile& input, const std::string& tensor_name = "");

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

  // These change the options, and must come before Begin().
  void SetMetadata(std::string key, std::string value);
  void SetCsvLineAxes(int axes);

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

// Fails if the format that `path` asks for is unknown or cannot hold `dtype`,
// as .npy cannot hold bfloat16. Begin() checks the same, but later.
absl::Status CheckFormatHolds(const std::string& path, v1::Dtype dtype);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_TENSOR_FILE_H_
