#include "core/store/stored_version.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <vector>

#include "core/base/status.h"
#include "core/store/rules.h"
#include "core/tensor/chunk.h"
#include "core/tensor/role.h"

namespace posenc {

class StoredVersion::Source : public TensorSource {
 public:
  Source(std::shared_ptr<const StoredVersion> version, v1::TensorRole role)
      : version_(std::move(version)),
        role_(role),
        tensor_(version_->manifest_.tensors.at(role)) {}

  const v1::TensorInfo& info() const override { return tensor_.info; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    while (!out.empty()) {
      const int64_t number = offset / kStoredBlockBytes;
      const int64_t skipped = offset % kStoredBlockBytes;
      const int64_t count =
          std::min<int64_t>(out.size(), SizeOf(number) - skipped);
      if (count == SizeOf(number)) {
        POSENC_RETURN_IF_ERROR(ReadBlock(number, out.first(count)));
      } else {
        POSENC_ASSIGN_OR_RETURN(const ByteSpan block, Remember(number));
        std::memcpy(out.data(), &block[skipped], count);
      }
      offset += count;
      out.remove_prefix(count);
    }
    return absl::OkStatus();
  }

 private:
  // Bicubic interpolation over a grid reads at four places in turn, each of
  // which may straddle two blocks.
  static constexpr size_t kRememberedBlocks = 8;

  struct Block {
    int64_t number;
    SharedBytes bytes;
  };

  int64_t SizeOf(int64_t number) const {
    return std::min(kStoredBlockBytes,
                    tensor_.bytes() - number * kStoredBlockBytes);
  }

  absl::Status ReadBlock(int64_t number, MutableByteSpan out) const {
    const int64_t start = number * kStoredBlockBytes;
    POSENC_RETURN_IF_ERROR(
        version_->file_->ReadAt(tensor_.offset + start, out));
    if (Checksum(out) == tensor_.checksums[number]) return absl::OkStatus();
    const int64_t row_bytes = tensor_.bytes() / info().shape(0);
    return Damaged(
        version_->label(),
        absl::StrCat("rows ", start / row_bytes, " to ",
                     (start + out.size() - 1) / row_bytes, " of its ",
                     RoleName(role_), " tensor do not match their checksum"));
  }

  // For a block that is read in parts.
  absl::StatusOr<ByteSpan> Remember(int64_t number) {
    const auto found = std::find_if(
        recent_.begin(), recent_.end(),
        [&](const Block& block) { return block.number == number; });
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      if (recent_.size() == kRememberedBlocks) recent_.pop_back();
      Buffer bytes(SizeOf(number));
      POSENC_RETURN_IF_ERROR(ReadBlock(number, bytes.span()));
      recent_.push_front({number, std::move(bytes).Share()});
    }
    return recent_.front().bytes.span();
  }

  const std::shared_ptr<const StoredVersion> version_;
  const v1::TensorRole role_;
  const Manifest::Tensor& tensor_;
  std::list<Block> recent_;  // The last to be used comes first.
};

StoredVersion::StoredVersion(const std::string& name, int64_t number,
                             Manifest manifest,
                             std::shared_ptr<const FileSystem::Handle> file)
    : manifest_(std::move(manifest)), file_(std::move(file)) {
  info_.set_name(name);
  info_.set_version(number);
  info_.set_digest(manifest_.Digest());
  for (const auto& [role, tensor] : manifest_.tensors) {
    v1::RoleTensor& entry = *info_.add_tensors();
    entry.set_role(role);
    *entry.mutable_info() = tensor.info;
  }
  *info_.mutable_rules() = manifest_.rules;
  info_.set_capacity(Capacity(manifest_));
  info_.set_source(manifest_.source);
  info_.set_create_time(manifest_.create_time);
}

std::string StoredVersion::label() const {
  return absl::StrCat(info_.name(), "@", info_.version());
}

absl::StatusOr<v1::TensorInfo> StoredVersion::Find(v1::TensorRole role) const {
  if (Has(role)) return manifest_.tensors.at(role).info;
  std::string held;
  for (const auto& [other, tensor] : manifest_.tensors) {
    absl::StrAppend(&held, held.empty() ? "" : " and ", RoleName(other));
  }
  return absl::NotFoundError(
      absl::StrCat(label(), " has no ", RoleName(role), " tensor, only ", held,
                   "; publish one, or use another table"));
}

std::unique_ptr<TensorSource> StoredVersion::Read(v1::TensorRole role) const {
  return std::make_unique<Source>(shared_from_this(), role);
}

}  // namespace posenc
