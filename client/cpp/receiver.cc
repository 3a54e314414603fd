#include "client/cpp/receiver.h"

#include "core/base/status.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::client_internal {

absl::Status Receiver::OnHeader(const v1::TensorInfo& tensor,
                                int64_t first_row) {
  const absl::Span<const int64_t> shape = tensor.shape();
  const int outer_axes =
      row_axes_ == kAllButFirstAxis ? 1 : tensor.shape_size() - row_axes_;
  if (checker_.has_value() || !ByteSize(tensor).ok() || outer_axes < 1 ||
      outer_axes > tensor.shape_size() ||
      ElementCount(shape.subspan(outer_axes)) == 0 ||
      (tensor_ && (tensor_->dtype() != tensor.dtype() ||
                   absl::MakeConstSpan(tensor_->shape()) != shape))) {
    return MalformedResponse("an unexpected header of " +
                             FormatTensorInfo(tensor));
  }
  row_bytes_ =
      ElementCount(shape.subspan(outer_axes)) * DtypeSize(tensor.dtype());
  checker_.emplace("chunk", row_bytes_, first_row,
                   ElementCount(shape.first(outer_axes)));
  if (tensor_.has_value()) return absl::OkStatus();
  tensor_ = tensor;
  made_progress_ = true;
  return sink_.Begin(tensor);
}

absl::Status Receiver::OnChunk(const v1::Chunk& chunk,
                               const ScatteredBytes& data) {
  if (!checker_.has_value() || !chunk.has_checksum()) {
    return MalformedResponse("a chunk with no header or no checksum");
  }
  const absl::Status status = checker_->Accept(chunk, data).status();
  if (absl::IsDataLoss(status)) {
    arrived_damaged_ = true;
    return Attempt::Damaged(absl::StrCat("row ", checker_->next_row())).status;
  }
  if (!status.ok()) return MalformedResponse(status.message());
  // A call that is repeated, and not resumed, brings some rows again.
  if (checker_->next_row() <= next_row_) return absl::OkStatus();
  made_progress_ = true;
  const int64_t repeated = (next_row_ - chunk.first_row()) * row_bytes_;
  next_row_ = checker_->next_row();
  return sink_.AppendScattered(data.Slice(repeated, data.size() - repeated));
}

Attempt Receiver::Conclude(Attempt attempt) const {
  attempt.made_progress = made_progress_;
  attempt.retryable |= arrived_damaged_ && absl::IsDataLoss(attempt.status);
  if (attempt.status.ok() && !(checker_ && checker_->CheckComplete().ok())) {
    attempt.status =
        MalformedResponse(absl::StrCat("it ended at row ", next_row_));
  }
  return attempt;
}

absl::Status ReadChunk(TensorSource& source, int64_t row_bytes,
                       int64_t first_row, int64_t count, v1::Chunk& chunk) {
  std::string& data = *chunk.mutable_data();
  data.resize(count * row_bytes);
  POSENC_RETURN_IF_ERROR(
      source.Read(first_row * row_bytes, AsMutableBytes(data)));
  chunk.set_first_row(first_row);
  chunk.set_checksum(Checksum(AsBytes(data)));
  return absl::OkStatus();
}

}  // namespace posenc::client_internal
