// The header of the safetensors format: an 8-byte length, then JSON that says
// where each tensor lies in the data that follows.

#ifndef POSENC_CORE_FORMATS_SAFETENSORS_HEADER_H_
#define POSENC_CORE_FORMATS_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

inline constexpr int64_t kSafetensorsLengthBytes = 8;

// The format's own limit.
inline constexpr int64_t kMaxSafetensorsJsonBytes = 100'000'000;

// The one key of the JSON that does not name a tensor.
inline constexpr absl::string_view kSafetensorsMetadataKey = "__metadata__";

struct SafetensorsEntry {
  std::string name;
  std::string dtype;  // As the file spells it: "BF16". It may be unreadable.
  std::vector<int64_t> shape;

  // The tensor's bytes, counted from SafetensorsHeader::data_offset.
  int64_t begin = 0;
  int64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;  // In the order of their data.
  std::map<std::string, std::string> metadata;
  int64_t data_offset = 0;  // The size of the header, with its length.
};

// Where the data begins, given at least the first kSafetensorsLengthBytes of a
// file of `file_size` bytes.
absl::StatusOr<int64_t> SafetensorsDataOffset(absl::string_view start,
                                              int64_t file_size);

// Parses the header of a file of `file_size` bytes, and checks that its tensors
// fill the rest exactly. `start` is the file up to its data, or further.
absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(
    absl::string_view start, int64_t file_size);

struct NamedTensorInfo {
  std::string name;
  v1::TensorInfo info;
};

// The bytes that go before the data of `tensors`, which must follow in this
// order and without gaps. Their number is a multiple of 8, so listing wider
// dtypes first aligns every tensor. Names must differ, and all text be UTF-8.
absl::StatusOr<std::string> BuildSafetensorsHeader(
    absl::Span<const NamedTensorInfo> tensors,
    const std::map<std::string, std::string>& metadata);

// The same for entries that have their offsets, and any dtype.
absl::StatusOr<std::string> EncodeSafetensorsHeader(
    absl::Span<const SafetensorsEntry> entries,
    const std::map<std::string, std::string>& metadata);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_SAFETENSORS_HEADER_H_
