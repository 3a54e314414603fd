#include "core/store/manifest.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/safetensors_header.h"
#include "core/formats/sha256.h"
#include "core/formats/stored_tensor.h"
#include "core/store/rules.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

using Metadata = std::map<std::string, std::string>;

// Several times what the largest version needs.
constexpr int64_t kMaxHeaderBytes = 4 * kMiB;

constexpr size_t kSha256Digits = 64;

int64_t BlockCount(const Manifest::Tensor& tensor) {
  return (tensor.bytes() + kStoredBlockBytes - 1) / kStoredBlockBytes;
}

std::string TensorKey(v1::TensorRole role, absl::string_view property) {
  return absl::StrCat("posenc.", RoleName(role), ".", property);
}

std::string RuleKey(absl::string_view rule) {
  return absl::StrCat("posenc.rules.", rule);
}

std::string Lookup(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

absl::Status AddTensor(const SafetensorsHeader& header,
                       const SafetensorsEntry& entry, Manifest& manifest) {
  const auto type = FindStoredType(&StoredType::safetensors_code, entry.dtype);
  for (const v1::TensorRole role : kTensorRoles) {
    if (entry.name != RoleName(role) || !type.has_value()) continue;
    Manifest::Tensor& tensor = manifest.tensors[role];
    tensor.info = MakeTensorInfo(type->read_as, entry.shape);
    tensor.offset = header.data_offset + entry.begin;
    tensor.sha256 = Lookup(header.metadata, TensorKey(role, "sha256"));
    for (const absl::string_view text : absl::StrSplit(
             Lookup(header.metadata, TensorKey(role, "checksums")), ',')) {
      uint64_t checksum = 0;
      if (!absl::SimpleHexAtoi(text, &checksum)) break;
      tensor.checksums.push_back(checksum);
    }
    return absl::OkStatus();
  }
  return InvalidArgument("it has the unexpected tensor ", Quote(entry.name));
}

absl::StatusOr<Manifest> FromHeader(const SafetensorsHeader& header) {
  const Metadata& metadata = header.metadata;
  Manifest manifest = {.rules = ReadRules(metadata),
                       .source = Lookup(metadata, "posenc.source"),
                       .create_time = Lookup(metadata, "posenc.create_time"),
                       .request_id = Lookup(metadata, "posenc.request_id")};
  for (const SafetensorsEntry& entry : header.entries) {
    POSENC_RETURN_IF_ERROR(AddTensor(header, entry, manifest));
  }
  if (manifest.Digest() != Lookup(metadata, "posenc.digest")) {
    return InvalidArgument("its header does not match its digest");
  }
  if (manifest.is_tombstone()) return manifest;
  POSENC_RETURN_IF_ERROR(CheckContents(manifest));
  for (const auto& [role, tensor] : manifest.tensors) {
    if (std::ssize(tensor.checksums) != BlockCount(tensor)) {
      return InvalidArgument("checksums of ", RoleName(role), " are missing");
    }
  }
  return manifest;
}

}  // namespace

Metadata RuleEntries(const v1::RowRules& rules) {
  Metadata entries;
  const auto put = [&](absl::string_view rule, bool is_set, const auto& value) {
    if (is_set) entries[RuleKey(rule)] = absl::StrCat(value);
  };
  put("offset", rules.offset() != 0, rules.offset());
  put("padding_row", rules.has_padding_row(), rules.padding_row());
  put("padding_token_id", rules.has_padding_token_id(),
      rules.padding_token_id());
  put("class_rows", rules.class_rows() != 0, rules.class_rows());
  put("grid", !rules.grid().empty(), absl::StrJoin(rules.grid(), "x"));
  put("token_scale", rules.has_token_scale(),
      absl::StrFormat("%.17g", rules.token_scale()));
  put("types_index_tokens", rules.types_index_tokens(), "true");
  return entries;
}

v1::RowRules ReadRules(const Metadata& metadata) {
  const auto text = [&](absl::string_view rule) {
    return Lookup(metadata, RuleKey(rule));
  };
  v1::RowRules rules;
  int64_t n = 0;
  if (absl::SimpleAtoi(text("offset"), &n)) rules.set_offset(n);
  if (absl::SimpleAtoi(text("padding_row"), &n)) rules.set_padding_row(n);
  if (absl::SimpleAtoi(text("padding_token_id"), &n)) {
    rules.set_padding_token_id(n);
  }
  if (absl::SimpleAtoi(text("class_rows"), &n)) rules.set_class_rows(n);
  for (const absl::string_view length : absl::StrSplit(text("grid"), 'x')) {
    if (absl::SimpleAtoi(length, &n)) rules.add_grid(n);
  }
  if (double scale = 0; absl::SimpleAtod(text("token_scale"), &scale)) {
    rules.set_token_scale(scale);
  }
  rules.set_types_index_tokens(text("types_index_tokens") == "true");
  return rules;
}

int64_t Manifest::Tensor::bytes() const {
  return ElementCount(info.shape()) * DtypeSize(info.dtype());
}

absl::StatusOr<Manifest> Manifest::Read(const Storage::File& file,
                                        const std::string& label) {
  const auto damaged = [&](const absl::Status& cause) {
    // Drops the parser's advice, which is meant for a user's own files.
    return Damaged(label,
                   cause.message().substr(0, cause.message().find("; ")));
  };
  const std::unique_ptr<Storage::Reader> reader = file.NewReader();
  std::string start(std::min(file.size(), kSafetensorsLengthBytes), '\0');
  POSENC_RETURN_IF_ERROR(reader->ReadAt(0, AsMutableBytes(start)));
  if (start == FormatFileText()) return Manifest();
  const auto data_offset = SafetensorsDataOffset(start, file.size());
  if (!data_offset.ok()) return damaged(data_offset.status());
  if (*data_offset > kMaxHeaderBytes) {
    return Damaged(label, "its header is too long");
  }
  start.resize(*data_offset);
  POSENC_RETURN_IF_ERROR(reader->ReadAt(0, AsMutableBytes(start)));

  const auto header = ParseSafetensorsHeader(start, file.size());
  if (!header.ok()) return damaged(header.status());
  POSENC_RETURN_IF_ERROR(
      CheckStoreFormat(Lookup(header->metadata, "posenc.format"), label));
  absl::StatusOr<Manifest> manifest = FromHeader(*header);
  return manifest.ok() ? std::move(manifest) : damaged(manifest.status());
}

absl::StatusOr<std::string> Manifest::LayOut() {
  Metadata metadata = RuleEntries(rules);
  metadata.insert({{"posenc.format", absl::StrCat(kStoreFormat)},
                   {"posenc.digest", Digest()},
                   {"posenc.source", source},
                   {"posenc.create_time", create_time},
                   {"posenc.request_id", request_id}});
  std::vector<v1::TensorRole> order;
  for (auto& [role, tensor] : tensors) {
    tensor.sha256.resize(kSha256Digits, '0');
    tensor.checksums.resize(BlockCount(tensor));
    metadata[TensorKey(role, "sha256")] = tensor.sha256;
    metadata[TensorKey(role, "checksums")] = absl::StrJoin(
        tensor.checksums, ",", [](std::string* out, uint64_t checksum) {
          absl::StrAppend(out, absl::Hex(checksum, absl::kZeroPad16));
        });
    order.push_back(role);
  }
  // Wider elements first, so that every tensor is aligned.
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) {
    return DtypeSize(tensors[a].info.dtype()) >
           DtypeSize(tensors[b].info.dtype());
  });
  std::vector<NamedTensorInfo> named;
  named.reserve(order.size());
  for (const v1::TensorRole role : order) {
    named.push_back({absl::StrCat(RoleName(role)), tensors[role].info});
  }
  POSENC_ASSIGN_OR_RETURN(std::string header,
                          BuildSafetensorsHeader(named, metadata));
  int64_t offset = header.size();
  for (const v1::TensorRole role : order) {
    tensors[role].offset = offset;
    offset += tensors[role].bytes();
  }
  return header;
}

std::string Manifest::Digest() const {
  std::string text;
  for (const auto& [role, tensor] : tensors) {
    absl::StrAppend(&text, RoleName(role), " ", DtypeName(tensor.info.dtype()),
                    " ", absl::StrJoin(tensor.info.shape(), "x"), " ",
                    tensor.sha256, "\n");
  }
  for (const auto& [key, value] : RuleEntries(rules)) {
    absl::StrAppend(&text, key, " ", value, "\n");
  }
  Sha256 digest;
  digest.Add(AsBytes(text));
  return digest.Finish();
}

std::string FormatFileText() { return absl::StrCat(kStoreFormat, "\n"); }

absl::Status CheckStoreFormat(absl::string_view number,
                              const std::string& label) {
  int format = 0;
  if (!absl::SimpleAtoi(number, &format) || format < 1) {
    return absl::DataLossError(
        absl::StrCat(label,
                     " has no valid store format number; restore it from a "
                     "backup, or check the store's path"));
  }
  if (format <= kStoreFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(label, " is in store format ", format,
                   ", but this release reads only format ", kStoreFormat,
                   "; upgrade posenc"));
}

absl::Status Damaged(absl::string_view label, absl::string_view cause) {
  return absl::DataLossError(
      absl::StrCat(label, " is damaged: ", cause,
                   "; restore its file from a backup, or delete the version"));
}

std::string TimeNow() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(),
                          absl::UTCTimeZone());
}

}  // namespace posenc
