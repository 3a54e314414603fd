#include "core/engine/calls/build_positions.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "core/engine/calls/result.h"
#include "core/encodings/position_ids/position_ids.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

class BuildPositionsJob : public TypedJob<v1::BuildPositionsRequest> {
 public:
  State state() const override {
    const bool has_work =
        mask_ ? !unread_.empty() : builder_ && next_row_ < builder_->rows();
    if (header_ || has_work) return State::kHasResponse;
    return ended_ ? State::kDone : State::kWantsRequest;
  }

  absl::Status OnRequestsEnd() override {
    ended_ = true;
    if (!builder_.has_value()) return Job::OnRequestsEnd();
    return mask_ ? mask_->CheckComplete() : absl::OkStatus();
  }

  absl::StatusOr<Frame> NextResponse() override {
    if (header_.has_value()) return *std::exchange(header_, std::nullopt);
    const int64_t row_bytes = builder_->row_bytes();
    int64_t rows = RowsPerChunk(row_bytes);
    Buffer ids(rows * row_bytes);
    if (mask_.has_value()) {
      // A shard may take none of these, and then the chunk is empty.
      const ByteSpan elements = unread_.subspan(0, rows * element_bytes_);
      unread_.remove_prefix(elements.size());
      POSENC_ASSIGN_OR_RETURN(rows, builder_->FromMask(elements, ids.data()));
    } else {
      rows = std::min(rows, builder_->rows() - next_row_);
      builder_->Generate(rows, ids.data());
    }
    return ChunkFrame(
        v1::BuildPositionsResponse::kChunkFieldNumber,
        std::exchange(next_row_, next_row_ + rows),
        CheckedBytes::Of(std::move(ids).Share().Slice(0, rows * row_bytes)));
  }

 private:
  absl::Status Handle(v1::BuildPositionsRequest request) override {
    if (!builder_.has_value() && request.has_header()) {
      return Begin(request.header());
    }
    if (!mask_.has_value() || !request.has_chunk()) {
      return InvalidArgument(
          "a message is out of place; send one header, and then chunks only if "
          "it "
          "declares a mask");
    }
    POSENC_RETURN_IF_ERROR(mask_->Accept(request.chunk()).status());
    chunk_ = std::move(*request.mutable_chunk()->mutable_data());
    unread_ = AsBytes(chunk_);
    return absl::OkStatus();
  }

  absl::Status Begin(const v1::BuildPositionsHeader& header) {
    POSENC_ASSIGN_OR_RETURN(builder_, PositionIdBuilder::Create(header));
    POSENC_RETURN_IF_ERROR(CheckResultSize(builder_->result().tensor()));
    if (header.has_mask()) {
      element_bytes_ = DtypeSize(header.mask().dtype());
      mask_.emplace("chunk", element_bytes_, 0,
                    ElementCount(header.mask().shape()));
    }
    v1::BuildPositionsResponse response;
    *response.mutable_header() = builder_->result();
    header_ = MessageFrame(response);
    return absl::OkStatus();
  }

  std::optional<PositionIdBuilder> builder_;
  std::optional<Frame> header_;  // Until it is sent.
  int64_t next_row_ = 0;
  bool ended_ = false;

  // With a mask: its stream, its last chunk, and the part of that not yet used.
  std::optional<ChunkChecker> mask_;
  int64_t element_bytes_ = 0;
  std::string chunk_;
  ByteSpan unread_;
};

}  // namespace

std::unique_ptr<Job> NewBuildPositionsJob() {
  return std::make_unique<BuildPositionsJob>();
}

}  // namespace posenc
