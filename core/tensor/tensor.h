// Tensors in memory, as the two ends of a stream.

#ifndef POSENC_CORE_TENSOR_TENSOR_H_
#define POSENC_CORE_TENSOR_TENSOR_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/stream.h"

namespace posenc {

// Reads a tensor from the caller's memory.
class BufferSource : public TensorSource {
 public:
  // Fails if `bytes` is not the size that `info` declares. They must outlive
  // the source.
  static absl::StatusOr<BufferSource> Create(v1::TensorInfo info,
                                             ByteSpan bytes);

  // The same, but the bytes are sent without a copy. gRPC may hold on to them
  // for a while after a call that fails.
  static absl::StatusOr<BufferSource> Sharing(v1::TensorInfo info,
                                              SharedBytes bytes);

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override;
  absl::StatusOr<SharedBytes> Share(int64_t offset, int64_t size) override;

 private:
  BufferSource(v1::TensorInfo info, ByteSpan bytes)
      : info_(std::move(info)), bytes_(bytes) {}

  v1::TensorInfo info_;
  ByteSpan bytes_;
  std::optional<SharedBytes> shared_;  // The same bytes, if they have an owner.
};

// Fills the caller's memory, which must outlive it. A tensor of any other size
// is refused before a byte is written.
class BufferSink : public TensorSink {
 public:
  explicit BufferSink(MutableByteSpan buffer) : unfilled_(buffer) {}

  absl::Status Begin(const v1::TensorInfo& info) override;
  absl::Status Append(ByteSpan bytes) final;
  absl::Status AppendScattered(const ScatteredBytes& bytes) override;

 private:
  MutableByteSpan unfilled_;
};

// Collects a whole tensor in memory of its own.
class Tensor : public TensorSink {
 public:
  static absl::StatusOr<Tensor> ReadFrom(TensorSource& source);

  absl::Status Begin(const v1::TensorInfo& info) override;
  absl::Status Append(ByteSpan bytes) final;
  absl::Status AppendScattered(const ScatteredBytes& bytes) override;

  const v1::TensorInfo& info() const { return info_; }
  ByteSpan bytes() const { return bytes_; }

  // The elements, for the T that matches the dtype: uint16_t for 16-bit ones.
  template <typename T>
  absl::Span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes_.data()),
            bytes_.size() / sizeof(T)};
  }

 private:
  v1::TensorInfo info_;
  std::vector<std::byte> bytes_;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_TENSOR_H_
