#include "core/formats/safetensors_header.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/header_bytes.h"
#include "core/formats/io/text_decoder.h"
#include "core/formats/safetensors_json.h"
#include "core/formats/stored_tensor.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "nlohmann/json.hpp"

namespace posenc {
namespace {

// Nothing for a dtype that is newer than this code.
std::optional<int64_t> BitsPerElement(absl::string_view dtype) {
  if (const auto type = FindStoredType(&StoredType::safetensors_code, dtype)) {
    return type->size * 8;
  }
  if (dtype == "C64") return 64;
  if (absl::StartsWith(dtype, "F8_")) return 8;
  if (absl::StartsWith(dtype, "F6_")) return 6;
  if (dtype == "F4") return 4;
  return std::nullopt;
}

absl::Status CheckSize(const SafetensorsEntry& entry) {
  if (entry.dtype.empty() ||
      entry.dtype != absl::AsciiStrToUpper(entry.dtype)) {
    return InvalidArgument("has the dtype ", Quote(entry.dtype),
                           ", but dtypes are in capitals, such as F32");
  }
  if (entry.end < entry.begin) {
    return InvalidArgument("ends at byte ", entry.end, ", before its start at ",
                           entry.begin);
  }
  std::optional<int64_t> bits = BitsPerElement(entry.dtype);
  if (!bits) return absl::OkStatus();
  for (const int64_t length : entry.shape) {
    if (__builtin_mul_overflow(*bits, length, &*bits)) {
      return InvalidArgument("has the shape ", FormatShape(entry.shape),
                             ", which is too large");
    }
  }
  if (*bits % 8 != 0 || *bits / 8 != entry.end - entry.begin) {
    return InvalidArgument("spans ", entry.end - entry.begin, " bytes, but ",
                           Quote(entry.dtype), " ", FormatShape(entry.shape),
                           " takes ", FormatReal(*bits / 8.0));
  }
  return absl::OkStatus();
}

// Sorts the entries by offset, and checks that each starts where the last ends.
absl::Status SortAndCheck(std::vector<SafetensorsEntry>& entries) {
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return std::tie(a.begin, a.end, a.name) < std::tie(b.begin, b.end, b.name);
  });
  int64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    absl::Status status = CheckSize(entry);
    if (status.ok() && entry.begin != end) {
      status = InvalidArgument("starts at byte ", entry.begin, " instead of ",
                               end, ", which leaves ",
                               entry.begin > end ? "a gap" : "an overlap");
    }
    if (!status.ok()) {
      return WithPrefix("tensor " + Quote(entry.name) + " ", status);
    }
    end = entry.end;
  }
  return absl::OkStatus();
}

absl::Status Damaged(absl::string_view problem) {
  return InvalidArgument("its safetensors header is damaged: ", problem,
                         "; save or download it again");
}

absl::Status CheckUtf8(absl::string_view what, const std::string& text) {
  if (IsUtf8(text)) return absl::OkStatus();
  return InvalidArgument(what, " ", Quote(text),
                         " is not UTF-8, which safetensors needs; change it");
}

}  // namespace

absl::StatusOr<int64_t> SafetensorsDataOffset(absl::string_view start,
                                              int64_t file_size) {
  if (std::ssize(start) < kSafetensorsLengthBytes) {
    return Truncated("the length of its header", kSafetensorsLengthBytes,
                     start.size());
  }
  const uint64_t length =
      DecodeLength(start.substr(0, kSafetensorsLengthBytes));
  if (length > kMaxSafetensorsJsonBytes) {
    return Damaged(absl::StrCat("it claims ", length,
                                " bytes, over the limit of ",
                                kMaxSafetensorsJsonBytes));
  }
  const int64_t offset = kSafetensorsLengthBytes + length;
  if (offset > file_size) return Truncated("its header", offset, file_size);
  return offset;
}

absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(
    absl::string_view start, int64_t file_size) {
  POSENC_ASSIGN_OR_RETURN(const int64_t data_offset,
                          SafetensorsDataOffset(start, start.size()));
  SafetensorsHeader header{.data_offset = data_offset};
  absl::Status status = ReadSafetensorsJson(
      start.substr(0, data_offset).substr(kSafetensorsLengthBytes), header);
  if (status.ok()) status = SortAndCheck(header.entries);
  if (!status.ok()) return Damaged(status.message());

  const int64_t needed = header.entries.empty() ? 0 : header.entries.back().end;
  const int64_t present = file_size - data_offset;
  if (needed > present) return Truncated("its data", needed, present);
  if (needed < present) {
    return Damaged(absl::StrCat("it declares ", needed, " bytes of data, but ",
                                present, " follow"));
  }
  return header;
}

absl::StatusOr<std::string> EncodeSafetensorsHeader(
    absl::Span<const SafetensorsEntry> entries,
    const std::map<std::string, std::string>& metadata) {
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [key, value] : metadata) {
    POSENC_RETURN_IF_ERROR(CheckUtf8("the metadata key", key));
    POSENC_RETURN_IF_ERROR(CheckUtf8("the metadata value", value));
    json[std::string{kSafetensorsMetadataKey}][key] = value;
  }
  for (const SafetensorsEntry& entry : entries) {
    POSENC_RETURN_IF_ERROR(CheckUtf8("the tensor name", entry.name));
    if (entry.name == kSafetensorsMetadataKey || json.contains(entry.name)) {
      return InvalidArgument("the tensor name ", Quote(entry.name),
                             " is taken; choose another");
    }
    json[entry.name] = {{"dtype", entry.dtype},
                        {"shape", entry.shape},
                        {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string text = json.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  if (std::ssize(text) > kMaxSafetensorsJsonBytes) {
    return InvalidArgument("the header takes ", text.size(),
                           " bytes, over safetensors' limit of ",
                           kMaxSafetensorsJsonBytes, "; write less metadata");
  }
  return EncodeLength(text.size(), kSafetensorsLengthBytes) + text;
}

absl::StatusOr<std::string> BuildSafetensorsHeader(
    absl::Span<const NamedTensorInfo> tensors,
    const std::map<std::string, std::string>& metadata) {
  std::vector<SafetensorsEntry> entries;
  int64_t end = 0;
  for (const auto& [name, info] : tensors) {
    POSENC_ASSIGN_OR_RETURN(const int64_t size, ByteSize(info));
    const int64_t begin = end;
    if (__builtin_add_overflow(begin, size, &end)) {
      return InvalidArgument("the tensors take over 2^63 bytes; write fewer");
    }
    const auto type =
        FindStoredType(&StoredType::name, DtypeName(info.dtype()));
    entries.push_back({name,
                       std::string{type->safetensors_code},
                       {info.shape().begin(), info.shape().end()},
                       begin,
                       end});
  }
  return EncodeSafetensorsHeader(entries, metadata);
}

}  // namespace posenc
