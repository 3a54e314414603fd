// The call BuildPositions.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "core/encodings/position_ids/position_ids.h"
#include "core/engine/calls/calls.h"
#include "core/engine/calls/exchange_job.h"
#include "core/engine/calls/result.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// A BuildPositions call once its header is accepted.
class PositionIdStream {
 public:
  static absl::StatusOr<PositionIdStream> Create(
      TableCache& /*cache*/, const v1::BuildPositionsHeader& header,
      v1::PositionIdsHeader& result) {
    POSENC_ASSIGN_OR_RETURN(PositionIdBuilder builder,
                            PositionIdBuilder::Create(header));
    result = builder.result();
    POSENC_RETURN_IF_ERROR(CheckResultSize(result.tensor()));
    return PositionIdStream(std::move(builder), header);
  }

  absl::Status Accept(const ScatteredBytes& bytes) {
    v1::BuildPositionsRequest request;
    POSENC_RETURN_IF_ERROR(ParseRequest(bytes, request));
    if (!mask_.has_value() || !request.has_chunk()) {
      return InvalidArgument(
          "a message is out of place; send one header, and then chunks only if "
          "the header declares a mask");
    }
    POSENC_RETURN_IF_ERROR(mask_->Accept(request.chunk()).status());
    chunk_ = std::move(*request.mutable_chunk()->mutable_data());
    used_bytes_ = 0;
    return absl::OkStatus();
  }

  bool has_unanswered_rows() const {
    return mask_ ? used_bytes_ < chunk_.size() : next_row_ < builder_.rows();
  }

  absl::Status CheckComplete() const {
    return mask_ ? mask_->CheckComplete() : absl::OkStatus();
  }

  int64_t memory_bytes() const { return 0; }

  absl::StatusOr<Frame> AnswerSome() {
    const int64_t row_bytes = builder_.row_bytes();
    int64_t rows = RowsPerChunk(row_bytes);
    Buffer ids(rows * row_bytes);
    if (mask_.has_value()) {
      // A shard may take none of these, and then the chunk is empty.
      const ByteSpan elements =
          AsBytes(chunk_).subspan(used_bytes_, rows * element_bytes_);
      used_bytes_ += elements.size();
      POSENC_ASSIGN_OR_RETURN(rows, builder_.FromMask(elements, ids.data()));
    } else {
      rows = std::min(rows, builder_.rows() - next_row_);
      builder_.Generate(rows, ids.data());
    }
    return ChunkFrame(
        v1::BuildPositionsResponse::kChunkFieldNumber,
        std::exchange(next_row_, next_row_ + rows),
        CheckedBytes::Of(std::move(ids).Share().Slice(0, rows * row_bytes)));
  }

 private:
  PositionIdStream(PositionIdBuilder builder,
                   const v1::BuildPositionsHeader& header)
      : builder_(std::move(builder)) {
    if (!header.has_mask()) return;
    element_bytes_ = DtypeSize(header.mask().dtype());
    mask_.emplace("chunk", element_bytes_, 0,
                  ElementCount(header.mask().shape()));
  }

  PositionIdBuilder builder_;
  int64_t next_row_ = 0;

  // With a mask: its stream, its last chunk, and how much of that is used.
  std::optional<ChunkChecker> mask_;
  int64_t element_bytes_ = 0;
  std::string chunk_;
  size_t used_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Job> NewBuildPositionsJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<ExchangeJob<
      v1::BuildPositionsRequest, v1::BuildPositionsResponse, PositionIdStream>>(
      cache);
}

}  // namespace posenc
