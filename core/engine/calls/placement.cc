#include "core/engine/calls/placement.h"

#include "core/base/status.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<Placement> Placement::Create(const v1::EncodeHeader& header,
                                            const TokenLayout& layout,
                                            const PositionDomain& domain) {
  Placement placement(layout, domain);
  if (header.has_sequence_starts()) {
    POSENC_RETURN_IF_ERROR(placement.UseStarts(header.sequence_starts()));
  } else if (header.has_token_positions()) {
    POSENC_RETURN_IF_ERROR(placement.UseStreamed(header.token_positions(),
                                                 header.resume().first_row()));
  } else {
    POSENC_RETURN_IF_ERROR(placement.UseShared(header));
  }
  return placement;
}

absl::Status Placement::UseShared(const v1::EncodeHeader& header) {
  if (!header.has_shared_positions() && domain_.takes_single_numbers) {
    POSENC_RETURN_IF_ERROR(
        domain_.CheckRange("input", 0, domain_.Kept(0, layout_.seq_length())));
  }
  v1::Positions from_zero;
  from_zero.mutable_range()->set_length(layout_.seq_length());
  POSENC_ASSIGN_OR_RETURN(
      shared_,
      RequestedPositions::Create(
          "shared_positions",
          header.has_shared_positions() ? header.shared_positions() : from_zero,
          domain_));
  const int64_t given = shared_->size() + shared_->dropped();
  if (given == layout_.seq_length()) return absl::OkStatus();
  return InvalidArgument(
      "shared_positions has ", given, " positions, but the sequences of ",
      FormatShape(header.input().shape()), " have ", layout_.seq_length(),
      " tokens; give one for each, or correct seq_axis");
}

absl::Status Placement::UseStarts(const v1::SequenceStarts& starts) {
  if (starts.starts_size() != layout_.batch_size()) {
    return InvalidArgument(
        "sequence_starts has ", starts.starts_size(),
        " entries, but the batch has ", layout_.batch_size(),
        " sequences; give one for each, or correct seq_axis");
  }
  starts_.assign(starts.starts().begin(), starts.starts().end());
  for (size_t i = 0; i < starts_.size(); ++i) {
    POSENC_RETURN_IF_ERROR(
        domain_.CheckRange(absl::StrCat("sequence_starts[", i, "]"), starts_[i],
                           layout_.seq_length()));
  }
  return absl::OkStatus();
}

absl::Status Placement::UseStreamed(const v1::TensorInfo& info,
                                    int64_t first_row) {
  if (info.dtype() != v1::DTYPE_INT64 && info.dtype() != v1::DTYPE_FLOAT64) {
    return InvalidArgument("token_positions.dtype is ", DtypeName(info.dtype()),
                           "; use int64 or float64");
  }
  if (info.shape().empty() || info.shape_size() > 2 ||
      info.shape(0) != layout_.rows()) {
    return InvalidArgument("token_positions.shape is ",
                           FormatShape(info.shape()), ", but the input has ",
                           layout_.rows(), " rows; use [rows] or [rows, axes]");
  }
  const int64_t axes = info.shape_size() == 2 ? info.shape(1) : 1;
  POSENC_RETURN_IF_ERROR(domain_.CheckAxes("token_positions", axes));
  streamed_ = {.dtype = info.dtype(),
               .checker = ChunkChecker("positions", axes * sizeof(double),
                                       first_row, layout_.rows()),
               .positions = {.axes = static_cast<int>(axes)}};
  return absl::OkStatus();
}

absl::Status Placement::Accept(const v1::EncodeRequest& request, int64_t rows) {
  if (request.has_positions() != streamed_.has_value()) {
    return InvalidArgument(
        "positions is ", request.has_positions() ? "set" : "not set",
        " at row ", request.chunk().first_row(),
        "; send it with every chunk if the header has token_positions, and "
        "never otherwise");
  }
  if (!streamed_.has_value()) return absl::OkStatus();

  const v1::Chunk& chunk = request.positions();
  POSENC_ASSIGN_OR_RETURN(const int64_t count,
                          streamed_->checker.Accept(chunk));
  if (count != rows) {
    return InvalidArgument("positions at row ", chunk.first_row(), " has ",
                           count, " positions, but its chunk has ", rows,
                           " rows; send one for each");
  }
  const int axes = streamed_->positions.axes;
  streamed_->first_row = chunk.first_row();
  POSENC_ASSIGN_OR_RETURN(
      streamed_->positions,
      domain_.ReadList("positions", streamed_->dtype, AsBytes(chunk.data()),
                       axes, chunk.first_row() * axes));
  return absl::OkStatus();
}

absl::Status Placement::AcceptAll(ByteSpan token_positions) {
  POSENC_ASSIGN_OR_RETURN(
      streamed_->positions,
      domain_.ReadList("positions", streamed_->dtype, token_positions,
                       streamed_->positions.axes));
  return absl::OkStatus();
}

PositionList Placement::Of(int64_t first_row, int64_t count) const {
  if (streamed_.has_value()) {
    const auto& [coordinates, axes] = streamed_->positions;
    const auto first =
        coordinates.begin() + (first_row - streamed_->first_row) * axes;
    return {{first, first + count * axes}, axes};
  }
  PositionList list = {.axes = shared_.has_value() ? shared_->axes() : 1};
  list.coordinates.reserve(count * list.axes);
  const std::optional<int64_t> start =
      shared_.has_value() ? shared_->range_start() : std::nullopt;
  // Steps are counted, since a division would cost as much as a narrow row.
  int64_t step = layout_.StepOf(first_row);
  int64_t rows_in_step = first_row % layout_.rows_per_step();
  for (int64_t row = first_row; row < first_row + count; ++row) {
    if (start.has_value()) {
      list.coordinates.push_back(*start + step);
    } else if (shared_.has_value()) {
      shared_->AppendTo(list, step);
    } else {
      list.coordinates.push_back(starts_[layout_.SequenceOf(row)] + step);
    }
    if (++rows_in_step == layout_.rows_per_step()) {
      rows_in_step = 0;
      if (++step == layout_.seq_length()) step = 0;
    }
  }
  return list;
}

}  // namespace posenc
