#include "core/formats/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// The largest headers, with their vocabularies, are a twentieth of this.
constexpr int64_t kMaxGgufHeaderBytes = 256 * kMiB;
constexpr uint64_t kMaxGgufEntries = 1 << 17;  // Of keys, and of tensors.
constexpr uint64_t kMaxKeptLength = 1024;      // Of a text or a list.

enum GgufType : uint32_t {
  kFloat32 = 6,
  kBool = 7,
  kString = 8,
  kArray = 9,
  kFloat64 = 12
};

// By type. Zero for the two that have no fixed size.
constexpr std::array<int, 13> kValueBytes = {1, 1, 2, 2, 4, 4, 4,
                                             1, 0, 0, 8, 8, 8};

// JSON has no infinity or NaN, and a null would mean that the key is missing.
nlohmann::json RealAsJson(double value) {
  return std::isfinite(value) ? nlohmann::json(value)
                              : nlohmann::json(FormatReal(value));
}

// Reads a header from front to back. After the first fault it returns zeros, so
// that only loops need to check status().
class GgufCursor {
 public:
  GgufCursor(const File& file, int64_t size) : file_(file), size_(size) {}

  const absl::Status& status() const { return status_; }
  int64_t offset() const { return offset_; }

  template <typename... Parts>
  void Fail(const Parts&... parts) {
    status_.Update(InvalidArgument(parts...));
  }

  // Whether `count` items of at least `bytes` each can follow.
  bool HasRoom(uint64_t count, int bytes) {
    if (count > static_cast<uint64_t>(size_ - offset_) / bytes) {
      Fail("it ends at byte ", size_,
           ", inside its header; it is truncated or ",
           "damaged, so download it again");
    } else if (count >
               static_cast<uint64_t>(kMaxGgufHeaderBytes - offset_) / bytes) {
      Fail("its header is over the limit of ",
           FormatBytes(kMaxGgufHeaderBytes));
    }
    return status_.ok();
  }

  void Skip(uint64_t count, int bytes = 1) {
    if (HasRoom(count, bytes)) offset_ += static_cast<int64_t>(count) * bytes;
  }

  uint64_t Unsigned(int bytes) {
    uint64_t value = 0;
    if (const char* data = Take(bytes)) std::memcpy(&value, data, bytes);
    return value;
  }

  // A long one is skipped, and comes back as "...".
  std::string Text() {
    const uint64_t length = Unsigned(8);
    if (length > kMaxKeptLength) {
      Skip(length);
      return "...";
    }
    const char* const data = Take(length);
    return data == nullptr ? "" : std::string(data, length);
  }

 private:
  const char* Take(uint64_t bytes) {
    if (!HasRoom(bytes, 1)) return nullptr;
    const int64_t end = offset_ + static_cast<int64_t>(bytes);
    if (end > buffered_from_ + std::ssize(buffer_)) {
      buffered_from_ = offset_;
      buffer_.resize(std::min(64 * kKiB, size_ - offset_));
      status_.Update(file_.ReadAt(offset_, AsMutableBytes(buffer_)));
    }
    return buffer_.data() + (std::exchange(offset_, end) - buffered_from_);
  }

  const File& file_;
  int64_t size_;
  int64_t offset_ = 0;
  std::string buffer_;
  int64_t buffered_from_ = 0;
  absl::Status status_;
};

nlohmann::json ReadScalar(GgufCursor& cursor, uint32_t type) {
  if (type == kString) return cursor.Text();
  const int bytes = kValueBytes[type];
  const uint64_t bits = cursor.Unsigned(bytes);
  if (type == kBool) return bits != 0;
  if (type == kFloat32) {
    return RealAsJson(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  if (type == kFloat64) return RealAsJson(std::bit_cast<double>(bits));
  if (type % 2 == 0) return bits;  // The odd types are signed.
  const int spare = 64 - 8 * bytes;
  return static_cast<int64_t>(bits << spare) >> spare;
}

// Null for a list that is not kept.
nlohmann::json ReadValue(GgufCursor& cursor, const std::string& key) {
  uint32_t type = cursor.Unsigned(4);
  const bool is_list = type == kArray;
  if (is_list) type = cursor.Unsigned(4);
  if (type >= kValueBytes.size() || type == kArray) {
    cursor.Fail("its key ", Quote(key), " has the unknown type ", type);
    return {};
  }
  if (!is_list) return ReadScalar(cursor, type);

  const uint64_t count = cursor.Unsigned(8);
  nlohmann::json list;
  if (type == kString) {
    for (uint64_t left = count; left > 0 && cursor.HasRoom(left, 8); --left) {
      cursor.Skip(cursor.Unsigned(8));
    }
  } else if (count > kMaxKeptLength) {
    cursor.Skip(count, kValueBytes[type]);
  } else {
    for (uint64_t i = 0; i < count; ++i) {
      list.push_back(ReadScalar(cursor, type));
    }
  }
  return list;
}

void CheckVersion(GgufCursor& cursor) {
  constexpr uint64_t kMagic = 0x46554747;  // "GGUF".
  if (cursor.Unsigned(4) != kMagic) {
    cursor.Fail("it does not begin with \"GGUF\"");
  }
  const uint64_t version = cursor.Unsigned(4);
  if (version == 2 || version == 3) return;
  if (version != 0 && (version & 0xFFFF) == 0) {
    cursor.Fail("it is a big-endian GGUF file; convert it to little-endian");
  }
  cursor.Fail("it has GGUF version ", version, ", and posenc reads 2 and 3; ",
              version > 3 ? "update posenc" : "convert the model again");
}

struct GgufTensor {
  std::string name;
  double values = 1;
  uint64_t type = 0;
  uint64_t offset = 0;
};

GgufTensor ReadTensorInfo(GgufCursor& cursor) {
  GgufTensor tensor = {cursor.Text()};
  const uint64_t axes = cursor.Unsigned(4);
  if (axes > 4) {
    cursor.Fail("its tensor ", Quote(tensor.name), " has ", axes, " axes");
  }
  for (uint64_t i = 0; i < axes && cursor.status().ok(); ++i) {
    tensor.values *= static_cast<double>(cursor.Unsigned(8));
  }
  tensor.type = cursor.Unsigned(4);
  tensor.offset = cursor.Unsigned(8);
  return tensor;
}

absl::StatusOr<nlohmann::json> ReadSmallTensor(const File& file, int64_t offset,
                                               const GgufTensor& tensor) {
  if (tensor.type > 1 || tensor.values > kMaxWidth / 2.0) {
    return InvalidArgument("its tensor ", Quote(tensor.name),
                           " is not a short list of float32 or float16 values");
  }
  const v1::Dtype dtype =
      tensor.type == 0 ? v1::DTYPE_FLOAT32 : v1::DTYPE_FLOAT16;
  std::vector<std::byte> bytes(static_cast<size_t>(tensor.values) *
                               DtypeSize(dtype));
  POSENC_RETURN_IF_ERROR(file.ReadAt(offset, AsMutableBytes(bytes)));
  nlohmann::json list = nlohmann::json::array();
  for (size_t i = 0; i < bytes.size(); i += DtypeSize(dtype)) {
    list.push_back(RealAsJson(ElementAsDouble(dtype, &bytes[i])));
  }
  return list;
}

absl::StatusOr<nlohmann::json> ReadGguf(const File& file) {
  POSENC_ASSIGN_OR_RETURN(const int64_t size, file.Size());
  GgufCursor cursor(file, size);
  CheckVersion(cursor);
  const uint64_t tensor_count = cursor.Unsigned(8);
  const uint64_t key_count = cursor.Unsigned(8);
  if (std::max(tensor_count, key_count) > kMaxGgufEntries) {
    cursor.Fail("it declares ", key_count, " keys and ", tensor_count,
                " tensors, over the limit of ", kMaxGgufEntries);
  }
  nlohmann::json metadata = nlohmann::json::object();
  int64_t kept_values = 0;
  for (uint64_t i = 0; i < key_count && cursor.status().ok(); ++i) {
    const std::string key = cursor.Text();
    nlohmann::json value = ReadValue(cursor, key);
    if (absl::StartsWith(key, "tokenizer.")) continue;
    // A key that was left out would get its default.
    if (value.is_null()) value = "...";
    kept_values += std::ssize(value);
    if (kept_values > kMiB) cursor.Fail("its metadata has over 2^20 values");
    if (!metadata.emplace(key, std::move(value)).second) {
      cursor.Fail("it has the key ", Quote(key), " twice");
    }
  }
  std::vector<GgufTensor> tensors;
  for (uint64_t i = 0; i < tensor_count && cursor.status().ok(); ++i) {
    tensors.push_back(ReadTensorInfo(cursor));
  }
  const nlohmann::json stated =
      metadata.value("general.alignment", nlohmann::json(32U));
  if (!stated.is_number_unsigned() || stated == 0 || stated > kMiB) {
    cursor.Fail("its general.alignment is not a number of bytes");
  }
  POSENC_RETURN_IF_ERROR(cursor.status());

  const auto alignment = stated.get<int64_t>();
  const int64_t data =
      (cursor.offset() + alignment - 1) / alignment * alignment;
  int kept_tensors = 0;
  for (const GgufTensor& tensor : tensors) {
    // A quantized value takes at least a bit.
    const double least_bytes = tensor.type == 0   ? 4
                               : tensor.type == 1 ? 2
                                                  : 0.125;
    if (data + static_cast<double>(tensor.offset) +
            tensor.values * least_bytes >
        size) {
      return InvalidArgument(
          "it ends at byte ", size, ", before the end of its tensor ",
          Quote(tensor.name), "; it is truncated, so download it again");
    }
    if (!absl::StartsWith(tensor.name, "rope_")) continue;
    if (++kept_tensors > 8) {
      return InvalidArgument("it has over 8 RoPE tensors");
    }
    POSENC_ASSIGN_OR_RETURN(
        metadata[tensor.name],
        ReadSmallTensor(file, data + static_cast<int64_t>(tensor.offset),
                        tensor));
  }
  return metadata;
}

absl::StatusOr<nlohmann::json> OpenGguf(const std::string& path) {
  POSENC_ASSIGN_OR_RETURN(const File file, File::Open(path));
  return ReadGgufMetadata(file);
}

}  // namespace

absl::StatusOr<nlohmann::json> ReadGgufMetadata(const File& file) {
  absl::StatusOr<nlohmann::json> metadata = ReadGguf(file);
  POSENC_RETURN_IF_ERROR(WithPrefix(file.name() + ": ", metadata.status()));
  return metadata;
}

absl::StatusOr<nlohmann::json> ReadGgufModel(const std::string& path) {
  POSENC_ASSIGN_OR_RETURN(nlohmann::json metadata, OpenGguf(path));
  const nlohmann::json count = metadata.value("split.count", nlohmann::json(1));
  if (!count.is_number_integer() || count <= 1) return metadata;

  const std::string ending =
      absl::StrFormat("-of-%05d.gguf", count.get<int64_t>());
  const size_t numbers = ending.size() + 5;
  if (!absl::EndsWith(path, ending) || path.size() < numbers) {
    return InvalidArgument(Quote(path), " is one of ", count.dump(),
                           " files, but its name does not end in ", ending,
                           "; give the files their original names");
  }
  for (int i = 1; i <= count; ++i) {
    const absl::StatusOr<nlohmann::json> part = OpenGguf(absl::StrFormat(
        "%s%05d%s", path.substr(0, path.size() - numbers), i, ending));
    POSENC_RETURN_IF_ERROR(WithPrefix("the model is split: ", part.status()));
    metadata.update(*part);
  }
  return metadata;
}

}  // namespace posenc
