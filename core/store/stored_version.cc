#include "core/store/stored_version.h"

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <vector>

#include "core/base/status.h"
#include "core/store/rules.h"
#include "core/tensor/chunk.h"
#include "core/tensor/role.h"

namespace posenc {

// Reads a tensor block by block. A subclass decides how to read part of one.
class StoredVersion::Source : public TensorSource {
 public:
  Source(std::shared_ptr<const StoredVersion> version, v1::TensorRole role)
      : version_(std::move(version)),
        role_(role),
        tensor_(version_->manifest_.tensors.at(role)),
        reader_(version_->file_->NewReader()) {}

  const v1::TensorInfo& info() const override { return tensor_.info; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    while (!out.empty()) {
      const int64_t number = offset / kStoredBlockBytes;
      const int64_t skipped = offset % kStoredBlockBytes;
      const int64_t whole = skipped == 0 ? WholeBlocks(offset, out.size()) : 0;
      const MutableByteSpan part =
          out.subspan(0, whole > 0 ? whole : SizeOf(number) - skipped);
      POSENC_RETURN_IF_ERROR(whole > 0 ? ReadWhole(number, part)
                                       : ReadPart(number, skipped, part));
      offset += part.size();
      out.remove_prefix(part.size());
    }
    return absl::OkStatus();
  }

 protected:
  const Manifest::Tensor& tensor() const { return tensor_; }

  int64_t SizeOf(int64_t number) const {
    return std::min(kStoredBlockBytes,
                    tensor_.bytes() - number * kStoredBlockBytes);
  }

  absl::Status ReadUnchecked(int64_t number, int64_t skipped,
                             MutableByteSpan out) {
    return reader_->ReadAt(
        tensor_.offset + number * kStoredBlockBytes + skipped, out);
  }

  // Fills `out` with whole blocks, from block `number` on.
  absl::Status ReadBlocks(int64_t number, MutableByteSpan out) {
    POSENC_RETURN_IF_ERROR(ReadUnchecked(number, 0, out));
    for (; !out.empty(); out.remove_prefix(SizeOf(number++))) {
      if (Checksum(out.first(SizeOf(number))) != tensor_.checksums[number]) {
        return DamagedBlock(number);
      }
    }
    return absl::OkStatus();
  }

  absl::Status DamagedBlock(int64_t number) const {
    const int64_t start = number * kStoredBlockBytes;
    const int64_t row_bytes = tensor_.bytes() / info().shape(0);
    return Damaged(
        version_->label(),
        absl::StrCat("rows ", start / row_bytes, " to ",
                     (start + SizeOf(number) - 1) / row_bytes, " of its ",
                     RoleName(role_), " tensor do not match their checksum"));
  }

 private:
  // How many of `size` bytes from the start of a block make whole blocks. It is
  // no more than a processor's cache holds, so that checking them is quick.
  int64_t WholeBlocks(int64_t offset, int64_t size) const {
    size = std::min(size, kChunkBytes);
    return offset + size == tensor_.bytes() ? size
                                            : size - size % kStoredBlockBytes;
  }

  virtual absl::Status ReadWhole(int64_t number, MutableByteSpan out) {
    return ReadBlocks(number, out);
  }

  // Fills `out` from block `number`, after its first `skipped` bytes.
  virtual absl::Status ReadPart(int64_t number, int64_t skipped,
                                MutableByteSpan out) = 0;

  const std::shared_ptr<const StoredVersion> version_;
  const v1::TensorRole role_;
  const Manifest::Tensor& tensor_;
  const std::unique_ptr<Storage::Reader> reader_;
};

// Keeps the last few blocks that were read in parts.
class StoredVersion::SequentialSource : public Source {
 public:
  using Source::Source;

 private:
  // Bicubic interpolation over a grid reads at four places in turn, each of
  // which may straddle two blocks.
  static constexpr size_t kKeptBlocks = 8;

  struct Block {
    int64_t number;
    SharedBytes bytes;
  };

  // A caller that reads this much at once has moved on.
  absl::Status ReadWhole(int64_t number, MutableByteSpan out) override {
    recent_.clear();
    return ReadBlocks(number, out);
  }

  absl::Status ReadPart(int64_t number, int64_t skipped,
                        MutableByteSpan out) override {
    const auto found = std::find_if(
        recent_.begin(), recent_.end(),
        [&](const Block& block) { return block.number == number; });
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      if (recent_.size() == kKeptBlocks) recent_.pop_back();
      Buffer bytes(SizeOf(number));
      POSENC_RETURN_IF_ERROR(ReadBlocks(number, bytes.span()));
      recent_.push_front({number, std::move(bytes).Share()});
    }
    std::copy_n(recent_.front().bytes.data() + skipped, out.size(), out.data());
    return absl::OkStatus();
  }

  std::list<Block> recent_;  // The last to be used comes first.
};

// The file has a checksum only for each whole block. When this source first
// checks a block, it notes a checksum for each small piece of it. Later reads
// then check only the pieces that they need.
class StoredVersion::ScatteredSource : public Source {
 public:
  using Source::Source;

 private:
  static constexpr uint64_t kMaxPieces = 1 << 19;
  static constexpr uint64_t kMinPieceBytes = 64;

  absl::Status ReadPart(int64_t number, int64_t skipped,
                        MutableByteSpan out) override {
    std::vector<uint32_t>& checksums = piece_checksums_[number];
    if (checksums.empty()) {
      Buffer block(SizeOf(number));
      POSENC_RETURN_IF_ERROR(ReadBlocks(number, block.span()));
      checksums = ChecksumPieces(block.span());
      std::copy_n(block.data() + skipped, out.size(), out.data());
      return absl::OkStatus();
    }

    const int64_t first_piece = skipped / piece_bytes_;
    const int64_t last_piece = (skipped + std::ssize(out) - 1) / piece_bytes_;
    const int64_t start = first_piece * piece_bytes_;
    const int64_t end = (last_piece + 1) * piece_bytes_;
    Buffer pieces(std::min(end, SizeOf(number)) - start);
    POSENC_RETURN_IF_ERROR(ReadUnchecked(number, start, pieces.span()));
    const std::vector<uint32_t> found = ChecksumPieces(pieces.span());
    if (!std::equal(found.begin(), found.end(), &checksums[first_piece])) {
      return DamagedBlock(number);
    }
    std::copy_n(pieces.data() + skipped - start, out.size(), out.data());
    return absl::OkStatus();
  }

  std::vector<uint32_t> ChecksumPieces(ByteSpan bytes) const {
    std::vector<uint32_t> checksums;
    checksums.reserve(bytes.size() / piece_bytes_ + 1);
    for (size_t start = 0; start < bytes.size(); start += piece_bytes_) {
      checksums.push_back(Checksum(bytes.subspan(start, piece_bytes_)));
    }
    return checksums;
  }

  // A power of two, so that pieces tile a block.
  const int64_t piece_bytes_ = std::max(
      kMinPieceBytes, std::bit_ceil((tensor().bytes() - 1) / kMaxPieces + 1));

  // By the number of the block.
  std::map<int64_t, std::vector<uint32_t>> piece_checksums_;
};

StoredVersion::StoredVersion(const std::string& name, int64_t number,
                             Manifest manifest,
                             std::shared_ptr<const Storage::File> file)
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
  return std::make_unique<SequentialSource>(shared_from_this(), role);
}

std::unique_ptr<TensorSource> StoredVersion::ReadScattered(
    v1::TensorRole role) const {
  return std::make_unique<ScatteredSource>(shared_from_this(), role);
}

}  // namespace posenc
