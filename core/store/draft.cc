#include "core/store/draft.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/chunk.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"

namespace posenc {
namespace {

// The index of the first element with every `exponent` bit set, or the count.
template <typename Bits>
int64_t FindFullExponent(ByteSpan bytes, Bits exponent) {
  const int64_t count = bytes.size() / sizeof(Bits);
  for (int64_t i = 0; i < count; ++i) {
    Bits bits;
    std::memcpy(&bits, bytes.data() + i * sizeof(Bits), sizeof(Bits));
    if ((bits & exponent) == exponent) return i;
  }
  return count;
}

int64_t FindNonFinite(v1::Dtype dtype, ByteSpan bytes) {
  switch (dtype) {
    case v1::DTYPE_FLOAT16:
      return FindFullExponent<uint16_t>(bytes, 0x7C00);
    case v1::DTYPE_BFLOAT16:
      return FindFullExponent<uint16_t>(bytes, 0x7F80);
    case v1::DTYPE_FLOAT32:
      return FindFullExponent<uint32_t>(bytes, 0x7F80'0000);
    default:
      return FindFullExponent<uint64_t>(bytes, 0x7FF0'0000'0000'0000);
  }
}

}  // namespace

absl::Status TensorDigester::Add(ByteSpan bytes) {
  const v1::Dtype dtype = tensor_.info.dtype();
  const int64_t size = DtypeSize(dtype);
  if (const int64_t bad = FindNonFinite(dtype, bytes) * size;
      bad < std::ssize(bytes)) {
    const int64_t index = (bytes_added_ + bad) / size;
    const int64_t dim = tensor_.info.shape(1);
    return InvalidArgument("row ", index / dim, ", channel ", index % dim,
                           " of the ", RoleName(role_), " tensor is ",
                           FormatReal(ElementAsDouble(dtype, &bytes[bad])),
                           " as ", DtypeName(dtype),
                           "; a stored table takes only finite values");
  }
  sha256_.Add(bytes);
  while (!bytes.empty()) {
    const ByteSpan piece = bytes.subspan(0, kStoredBlockBytes - block_.size());
    block_.insert(block_.end(), piece.begin(), piece.end());
    bytes.remove_prefix(piece.size());
    bytes_added_ += piece.size();
    if (block_.size() == kStoredBlockBytes || is_complete()) {
      tensor_.checksums.push_back(Checksum(block_));
      block_.clear();
    }
    if (is_complete()) tensor_.sha256 = sha256_.Finish();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Draft>> Draft::Create(Storage& storage,
                                                     Manifest manifest) {
  POSENC_ASSIGN_OR_RETURN(const std::string header, manifest.LayOut());
  int64_t size = std::ssize(header);
  for (const auto& [role, tensor] : manifest.tensors) size += tensor.bytes();
  POSENC_ASSIGN_OR_RETURN(std::unique_ptr<Storage::NewFile> file,
                          storage.Stage(size));
  return std::unique_ptr<Draft>(
      new Draft(std::move(manifest), std::move(file)));
}

Draft::Draft(Manifest manifest, std::unique_ptr<Storage::NewFile> file)
    : manifest_(std::move(manifest)), file_(std::move(file)) {
  for (const auto& [role, tensor] : manifest_.tensors) {
    digesters_.try_emplace(role, role, tensor.info);
  }
}

absl::Status Draft::Append(v1::TensorRole role, ByteSpan bytes) {
  TensorDigester& digester = digesters_.at(role);
  const int64_t offset =
      manifest_.tensors.at(role).offset + digester.bytes_added();
  POSENC_RETURN_IF_ERROR(digester.Add(bytes));
  return file_->WriteAt(offset, bytes);
}

absl::Status Draft::Seal() {
  for (const auto& [role, digester] : digesters_) {
    if (!digester.is_complete()) {
      return absl::InternalError(
          absl::StrCat("the ", RoleName(role), " tensor is not complete"));
    }
    const std::string& known = manifest_.tensors[role].sha256;
    if (known.find_first_not_of('0') != std::string::npos &&
        known != digester.tensor().sha256) {
      return Damaged("the latest version",
                     absl::StrCat("its ", RoleName(role),
                                  " tensor does not match its SHA-256"));
    }
    manifest_.tensors[role] = digester.tensor();
  }
  manifest_.create_time = TimeNow();
  POSENC_ASSIGN_OR_RETURN(const std::string header, manifest_.LayOut());
  POSENC_RETURN_IF_ERROR(file_->WriteAt(0, AsBytes(header)));
  POSENC_ASSIGN_OR_RETURN(sealed_, file_->Finish());
  return absl::OkStatus();
}

std::shared_ptr<const StoredVersion> Draft::As(const std::string& name,
                                               int64_t number) const {
  return std::make_shared<StoredVersion>(name, number, manifest_, sealed_);
}

}  // namespace posenc
