#include "core/formats/stored_tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "core/base/status.h"
#include "core/formats/column_major.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"float16", "f2", "F16", 2, v1::DTYPE_FLOAT16},
    {"bfloat16", "", "BF16", 2, v1::DTYPE_BFLOAT16},
    {"float32", "f4", "F32", 4, v1::DTYPE_FLOAT32},
    {"float64", "f8", "F64", 8, v1::DTYPE_FLOAT64},
    {"bool", "b1", "BOOL", 1, v1::DTYPE_INT32},
    {"int8", "i1", "I8", 1, v1::DTYPE_INT32},
    {"int16", "i2", "I16", 2, v1::DTYPE_INT32},
    {"int32", "i4", "I32", 4, v1::DTYPE_INT32},
    {"int64", "i8", "I64", 8, v1::DTYPE_INT64},
    {"uint8", "u1", "U8", 1, v1::DTYPE_INT32},
    {"uint16", "u2", "U16", 2, v1::DTYPE_INT32},
    {"uint32", "u4", "U32", 4, v1::DTYPE_INT64},
    {"uint64", "u8", "U64", 8, v1::DTYPE_INT64},
});

template <typename T>
T ElementAt(ByteSpan bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

// Fills `bytes` with the `Narrow` values at its start, each made a `Wide` by
// way of `Via`. Going backwards overwrites only values already read.
template <typename Narrow, typename Wide, typename Via = Wide>
void Widen(MutableByteSpan bytes) {
  for (size_t i = bytes.size() / sizeof(Wide); i-- > 0;) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 keeps its sign.
    const Wide value = static_cast<Via>(ElementAt<Narrow>(bytes, i));
    std::memcpy(bytes.data() + i * sizeof(Wide), &value, sizeof(Wide));
  }
}

void SwapBytes(int64_t element_size, MutableByteSpan bytes) {
  for (auto* at = bytes.begin(); at != bytes.end(); at += element_size) {
    std::reverse(at, at + element_size);
  }
}

// Gives the elements in the order in which the file has them.
class StoredSource : public TensorSource {
 public:
  StoredSource(std::shared_ptr<const File> file, const StoredTensor& tensor)
      : file_(std::move(file)),
        tensor_(tensor),
        info_(MakeTensorInfo(tensor.type.read_as, tensor.shape)) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    const int64_t growth = DtypeSize(info_.dtype()) / tensor_.type.size;
    const MutableByteSpan stored = out.first(out.size() / growth);
    POSENC_RETURN_IF_ERROR(
        file_->ReadAt(tensor_.offset + offset / growth, stored));
    if (tensor_.big_endian) SwapBytes(tensor_.type.size, stored);

    const absl::string_view type = tensor_.type.name;
    if (type == "bool") Widen<uint8_t, int32_t, bool>(out);
    if (type == "int8") Widen<int8_t, int32_t>(out);
    if (type == "int16") Widen<int16_t, int32_t>(out);
    if (type == "uint8") Widen<uint8_t, int32_t>(out);
    if (type == "uint16") Widen<uint16_t, int32_t>(out);
    if (type == "uint32") Widen<uint32_t, int64_t>(out);
    return type == "uint64" ? CheckFitsInt64(out) : absl::OkStatus();
  }

 private:
  absl::Status CheckFitsInt64(ByteSpan bytes) const {
    for (size_t i = 0; i < bytes.size() / sizeof(uint64_t); ++i) {
      const auto value = ElementAt<uint64_t>(bytes, i);
      if (value > std::numeric_limits<int64_t>::max()) {
        return InvalidArgument(file_->name(), ": the uint64 value ", value,
                               " does not fit in int64; keep values below "
                               "2^63, and save negative ones as int64");
      }
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const File> file_;
  StoredTensor tensor_;
  v1::TensorInfo info_;
};

}  // namespace

std::optional<StoredType> FindStoredType(absl::string_view StoredType::*field,
                                         absl::string_view value) {
  for (const StoredType& type : kStoredTypes) {
    if (!value.empty() && type.*field == value) return type;
  }
  return std::nullopt;
}

std::unique_ptr<TensorSource> OpenStoredTensor(std::shared_ptr<const File> file,
                                               const StoredTensor& tensor) {
  std::string name = file->name();
  auto source = std::make_unique<StoredSource>(std::move(file), tensor);
  if (!tensor.column_major) return source;
  return FromColumnMajor(std::move(source), std::move(name));
}

}  // namespace posenc
