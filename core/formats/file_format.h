// Tells file formats apart: inputs by their content, outputs by their name.

#ifndef POSENC_CORE_FORMATS_FILE_FORMAT_H_
#define POSENC_CORE_FORMATS_FILE_FORMAT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/io/file.h"

namespace posenc {

enum class FileFormat { kNpy, kSafetensors, kCsv };

// The format that the extension of `path` asks for, in any case.
absl::StatusOr<FileFormat> FormatOfExtension(const std::string& path);

// How much of a file DetectFormat() looks at.
inline constexpr int64_t kSignatureBytes = 512;

// The format of a file that begins with `start`: kNpy or kSafetensors. For any
// other, the error says what the file is and how to convert it.
absl::StatusOr<FileFormat> DetectFormat(absl::string_view start);

// An input of a known format, on which File::ReadAt() works.
struct InputFile {
  // A pipe is copied to a scratch file, unless its first bytes rule it out.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  // The first `max_bytes`, or all of a shorter file.
  absl::StatusOr<std::string> ReadStart(int64_t max_bytes) const;

  // `status` with the file's name before its message.
  absl::Status Blame(const absl::Status& status) const;

  std::shared_ptr<const File> file;
  int64_t size = 0;
  FileFormat format = FileFormat::kNpy;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_FILE_FORMAT_H_
