// NumPy's .npy format, versions 1.0 to 3.0.

#ifndef POSENC_CORE_FORMATS_NPY_H_
#define POSENC_CORE_FORMATS_NPY_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "core/formats/file_format.h"
#include "core/formats/stored_tensor.h"

namespace posenc {

inline constexpr absl::string_view kNpyMagic = "\x93NUMPY";

// All that comes before the data.
inline constexpr int64_t kMaxNpyHeaderBytes = kMiB;

// Parses the header of a file of `file_size` bytes, and checks that the data is
// all there. `start` is the whole file, or its first kMaxNpyHeaderBytes.
absl::StatusOr<StoredTensor> ParseNpyHeader(absl::string_view start,
                                            int64_t file_size);

// The tensor of a .npy file. Errors name the file.
absl::StatusOr<std::unique_ptr<TensorSource>> OpenNpy(const InputFile& input);

// The bytes that go before the data of `info`, in version 1.0.
absl::StatusOr<std::string> BuildNpyHeader(const v1::TensorInfo& info);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_NPY_H_
