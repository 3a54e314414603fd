// Tells file formats apart: inputs by their content, outputs by their name.

#ifndef POSENC_CORE_FORMATS_FILE_FORMAT_H_
#define POSENC_CORE_FORMATS_FILE_FORMAT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/limits.h"
#include "core/formats/io/file.h"

namespace posenc {

enum class FileFormat { kNpy, kSafetensors, kCsv, kNpz, kRaw };

// The format that the extension of `path` asks for, in any case: one of the
// first three.
absl::StatusOr<FileFormat> FormatOfExtension(const std::string& path);

// How much of a file DetectFormat() looks at.
inline constexpr int64_t kSignatureBytes = 512;

inline constexpr int64_t kMaxCsvBytes = 2 * kGiB;

// The format of a file that begins with `start`. Any text counts as kCsv, any
// zip archive but PyTorch's as kNpz, and with `may_be_raw`, all that has no
// signature as kRaw. Otherwise the error says what it is and how to convert it.
absl::StatusOr<FileFormat> DetectFormat(absl::string_view start,
                                        bool may_be_raw = false);

// The same error for a zip archive with these members, of which none is a .npy.
absl::Status ExplainOtherArchive(absl::Span<const absl::string_view> members);

// An input of a known format, on which File::ReadAt() works.
struct InputFile {
  // A pipe is copied to a scratch file, unless its first bytes rule it out.
  // Raw bytes are refused without `max_raw_bytes`, and a pipe of them past it.
  static absl::StatusOr<InputFile> Open(
      const std::string& path,
      std::optional<int64_t> max_raw_bytes = std::nullopt);

  // The first `max_bytes`, or all of a shorter file.
  absl::StatusOr<std::string> ReadStart(int64_t max_bytes) const;

  // Puts the file's name before the message of `status`, and into any Python
  // code that the message suggests.
  absl::Status WithFileName(const absl::Status& status) const;

  std::shared_ptr<const File> file;
  int64_t size = 0;
  FileFormat format = FileFormat::kNpy;
  std::string path;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_FILE_FORMAT_H_
