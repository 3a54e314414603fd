// NumPy's .npz format: a zip archive of .npy files, stored or deflated.

#ifndef POSENC_CORE_FORMATS_NPZ_H_
#define POSENC_CORE_FORMATS_NPZ_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "core/formats/file_format.h"
#include "core/tensor/stream.h"

struct zip;

namespace posenc {

// A compressed array may unpack to this much,
inline constexpr int64_t kMaxInflatedBytes = 8 * kGiB;

// and to more than kInflatedBytesAtAnyRatio only if it grows no more than this.
inline constexpr int64_t kMaxInflationRatio = 100;
inline constexpr int64_t kInflatedBytesAtAnyRatio = 256 * kMiB;

// The size of an archive's directory, all of which NpzFile::Open() keeps in
// memory. If several records state a size, this is the largest.
absl::StatusOr<int64_t> ZipDirectoryBytes(const InputFile& input);

// An open archive, which one thread at a time may use, through itself or its
// sources. Every error names the file.
class NpzFile {
 public:
  // Reads the archive's directory. Fails if it has other files but no .npy.
  static absl::StatusOr<NpzFile> Open(InputFile input);

  // As numpy.load gives them, without ".npy".
  const std::vector<std::string>& names() const { return names_; }

  // Reads only the array's header. The source's first Read() unpacks the array
  // to a scratch file and verifies its checksum. It may outlive this object.
  // Fails with kNotFound for an unknown name.
  absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensor(
      const std::string& name) const;

  // The first few names and shapes, for a message.
  std::string ListTensors() const;

 private:
  NpzFile(InputFile input, std::shared_ptr<zip> archive)
      : input_(std::move(input)), archive_(std::move(archive)) {}

  InputFile input_;
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
  std::map<std::string, uint64_t> indices_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_NPZ_H_
