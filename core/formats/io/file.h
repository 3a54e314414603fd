// Files and pipes, with errors that name them.

#ifndef POSENC_CORE_FORMATS_IO_FILE_H_
#define POSENC_CORE_FORMATS_IO_FILE_H_

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/tensor/bytes.h"

namespace posenc {

// An open file, closed when this goes. Every call may block. ReadAt() and
// WriteAt() may be called from several threads at once.
class File {
 public:
  // Opens a file, pipe or device for reading. A directory is refused.
  static absl::StatusOr<File> Open(const std::string& path);

  // An empty file with no name, in $TMPDIR or else /tmp, to write and read.
  // Errors call it a temporary copy of `original`, which is another's name().
  // One that will have at most `max_bytes` stays in memory if that is little.
  static absl::StatusOr<File> CreateScratch(
      const std::string& original,
      int64_t max_bytes = std::numeric_limits<int64_t>::max());

  // Takes over `descriptor`. Errors show `name` as it is.
  File(int descriptor, std::string name)
      : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        name_(std::move(other.name_)) {}
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }

  // What messages call the file: usually its path, quoted.
  const std::string& name() const { return name_; }

  // The size now. It means nothing for a pipe or a device.
  absl::StatusOr<int64_t> Size() const;

  // Reads on from the last Read(), until `out` is full or the input ends.
  // Returns the number of bytes read.
  absl::StatusOr<int64_t> Read(MutableByteSpan out);

  // Fills `out`, which must lie within an earlier Size(). If the file has
  // shrunk since, this fails with kDataLoss.
  absl::Status ReadAt(int64_t offset, MutableByteSpan out) const;

  absl::Status WriteAt(int64_t offset, ByteSpan bytes);

  // A file on which Size() and ReadAt() work: this one if it is regular, or
  // else a scratch copy of `already_read` and the rest of the input. The copy
  // fails with kInvalidArgument once it is longer than `max_bytes`.
  absl::StatusOr<File> MakeSeekable(
      ByteSpan already_read,
      int64_t max_bytes = std::numeric_limits<int64_t>::max()) &&;

 private:
  int descriptor_;
  std::string name_;
};

// The content of a file or pipe. Fails with kInvalidArgument as soon as it is
// known to be longer than `max_bytes`.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          int64_t max_bytes);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_IO_FILE_H_
