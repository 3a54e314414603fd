#include "core/tensor/tensor.h"

#include <algorithm>
#include <new>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::Status CheckBufferSize(const v1::TensorInfo& info, int64_t buffer_bytes) {
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(info));
  if (bytes == buffer_bytes) return absl::OkStatus();
  return InvalidArgument("the buffer has ", buffer_bytes, " bytes, but ",
                         FormatTensorInfo(info), " takes ", bytes,
                         "; pass a buffer of that size");
}

// For a sink whose Append() is final, and does not mind where an element is
// cut.
absl::Status AppendEachPiece(const ScatteredBytes& bytes, TensorSink& sink) {
  for (const ByteSpan piece : bytes.pieces()) {
    POSENC_RETURN_IF_ERROR(sink.Append(piece));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<BufferSource> BufferSource::Create(v1::TensorInfo info,
                                                  ByteSpan bytes) {
  POSENC_RETURN_IF_ERROR(CheckBufferSize(info, bytes.size()));
  return BufferSource(std::move(info), bytes);
}

absl::StatusOr<BufferSource> BufferSource::Sharing(v1::TensorInfo info,
                                                   SharedBytes bytes) {
  POSENC_ASSIGN_OR_RETURN(BufferSource source,
                          Create(std::move(info), bytes.span()));
  source.shared_ = std::move(bytes);
  return source;
}

absl::Status BufferSource::Read(int64_t offset, MutableByteSpan out) {
  std::copy_n(bytes_.data() + offset, out.size(), out.data());
  return absl::OkStatus();
}

absl::StatusOr<SharedBytes> BufferSource::Share(int64_t offset, int64_t size) {
  if (shared_.has_value()) return shared_->Slice(offset, size);
  return TensorSource::Share(offset, size);
}

absl::Status BufferSink::Begin(const v1::TensorInfo& info) {
  return CheckBufferSize(info, unfilled_.size());
}

absl::Status BufferSink::Append(ByteSpan bytes) {
  if (bytes.size() > unfilled_.size()) {
    return absl::OutOfRangeError("more bytes arrived than were declared");
  }
  std::copy(bytes.begin(), bytes.end(), unfilled_.begin());
  unfilled_.remove_prefix(bytes.size());
  return absl::OkStatus();
}

absl::Status BufferSink::AppendScattered(const ScatteredBytes& bytes) {
  return AppendEachPiece(bytes, *this);
}

absl::StatusOr<Tensor> Tensor::ReadFrom(TensorSource& source) {
  Tensor tensor;
  POSENC_RETURN_IF_ERROR(tensor.Begin(source.info()));
  tensor.bytes_.resize(*ByteSize(source.info()));
  POSENC_RETURN_IF_ERROR(source.Read(0, AsMutableBytes(tensor.bytes_)));
  return tensor;
}

absl::Status Tensor::Begin(const v1::TensorInfo& info) {
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(info));
  info_ = info;
  bytes_.clear();
  try {
    bytes_.reserve(bytes);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat(FormatTensorInfo(info), " takes ", FormatBytes(bytes),
                     ", which does not fit in memory; stream it instead"));
  }
  return absl::OkStatus();
}

absl::Status Tensor::Append(ByteSpan bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return absl::OkStatus();
}

absl::Status Tensor::AppendScattered(const ScatteredBytes& bytes) {
  return AppendEachPiece(bytes, *this);
}

}  // namespace posenc
