#include "client/cli/flags/position_flags.h"

#include <algorithm>
#include <utility>

#include "core/base/flags/shapes.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/encodings/position_ids/merge_order.h"
#include "core/numerics/waves/waves.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {

void PositionFlags::AddGridFlag(Command& command) {
  command.AddFlag("--grid", "HxW",
                  "A grid of patches: HxW such as 14x14, or TxHxW for video",
                  Into(ParseShape, &grid_));
  command.AddFlag(
      "--merge", "N",
      "With --grid: the patches are in merge order, in N x N squares",
      &merge_size_);
}

void PositionFlags::AddTableFlags(Command& command) {
  command.StartGroup("Positions");
  command.AddFlag("--length", "N", "The number of consecutive positions",
                  &length_);
  command.AddFlag("--start", "S", "The first position (0)",
                  [this](const std::string& text) {
                    if (ParseFlag(text, start_).ok()) return absl::OkStatus();
                    start_.reset();
                    return ParseFlag(text, real_start_);
                  });
  list_.AddTo(command, "positions", "LIST",
              "Such as 0,5,9, or 0:1,2:3 for two axes, or a .npy file");
  AddGridFlag(command);
}

void PositionFlags::AddEncodeFlags(Command& command) {
  AddTableFlags(command);
  starts_.AddTo(command, "starts", "LIST",
                "A first position for each sequence, or a .npy file");
}

SeqLenFinder PositionFlags::SeqLen(int64_t seq_length) const {
  return [this, seq_length]() -> absl::StatusOr<int64_t> {
    double largest = 0;
    if (list_.given()) {
      POSENC_ASSIGN_OR_RETURN(largest, list_.Largest());
    } else if (starts_.given()) {
      POSENC_ASSIGN_OR_RETURN(largest, starts_.Largest());
      largest += seq_length - 1.0;
    } else if (length_.has_value() || grid_.empty()) {
      largest = real_start_.value_or(start_.value_or(0)) +
                (length_.value_or(seq_length) - 1.0);
    } else {
      largest = *std::max_element(grid_.begin(), grid_.end()) - 1;
    }
    // A NaN loses the comparison here, and the server refuses it later.
    largest = std::max(0.0, largest);
    return static_cast<int64_t>(std::min<double>(largest, kMaxPosition - 1)) +
           1;
  };
}

absl::Status PositionFlags::CheckNoConflict(
    const v1::EncodingDescription& encoding) const {
  if (merge_size_ != 0 && !encoding.spec().has_grid() &&
      (grid_.empty() || !encoding.spec().has_rotary())) {
    return InvalidArgument("--merge needs --grid, and a grid or RoPE encoding");
  }
  // For these, --grid is part of the spec and goes with any positions.
  const bool cells = !grid_.empty() && !encoding.spec().has_grid() &&
                     !encoding.spec().has_learned();
  const bool range = length_ || start_ || real_start_;
  if (range + cells + list_.given() + starts_.given() <= 1) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "the positions are given in two ways; keep one of --length with --start, "
      "--positions, --starts and --grid");
}

absl::StatusOr<v1::Positions> PositionFlags::FromStart(int64_t length) const {
  if (length < 0) {
    return InvalidArgument("--length is ", length, "; use 0 or more");
  }
  if (!real_start_.has_value()) return Range(length, start_.value_or(0));
  if (length > kMaxListLength) {
    return InvalidArgument("--length is ", length,
                           "; from a fractional --start, use 0 to ",
                           kMaxListLength);
  }
  v1::Positions positions = Reals({});
  for (int64_t i = 0; i < length; ++i) {
    const double position = *real_start_ + i;
    if (std::isfinite(position) &&
        (position - i != *real_start_ || position - *real_start_ != i)) {
      return InvalidArgument(
          "--start is ", FormatReal(*real_start_), ", and adding ", i,
          " to it would round; use --position-offset, which is exact");
    }
    positions.mutable_reals()->add_values(position);
  }
  return positions;
}

absl::StatusOr<v1::Positions> PositionFlags::GridCells(int axes) const {
  if (static_cast<int>(grid_.size()) != axes) {
    return InvalidArgument("--grid has ", grid_.size(),
                           " axes, but a position of this spec has ", axes,
                           "; give that many lengths, or use --length");
  }
  const absl::StatusOr<int64_t> bytes =
      ByteSize(MakeTensorInfo(v1::DTYPE_INT64, grid_));
  if (!bytes.ok() || ElementCount(grid_) > kMaxListLength / axes) {
    return InvalidArgument("--grid is ", FormatShape(grid_), "; use at most ",
                           kMaxListLength / axes, " cells");
  }
  POSENC_RETURN_IF_ERROR(CheckMergeSize(merge_size_, grid_, "--merge"));
  std::vector<int64_t> coordinates(ElementCount(grid_) * axes);
  for (int64_t cell = 0; cell < ElementCount(grid_); ++cell) {
    for (int64_t axis = axes - 1,
                 rest = RowMajorIndex(cell, grid_.back(), merge_size_);
         axis >= 0; rest /= grid_[axis--]) {
      coordinates[cell * axes + axis] = rest % grid_[axis];
    }
  }
  return Integers(coordinates, axes);
}

std::optional<int> PositionFlags::ListAxes(std::vector<int64_t> leading,
                                           int axes) const {
  if (list_.shape() == leading) return 1;
  leading.push_back(axes);
  if (list_.shape() == leading) return axes;
  return std::nullopt;
}

absl::StatusOr<v1::Positions> PositionFlags::ForTable(
    const v1::EncodingDescription& encoding) const {
  POSENC_RETURN_IF_ERROR(CheckNoConflict(encoding));
  if (list_.given()) {
    const int64_t count = list_.shape().empty() ? 1 : list_.shape()[0];
    if (const auto axes = ListAxes({count}, encoding.axes())) {
      return list_.ReadPositions(*axes);
    }
    return InvalidArgument(
        "--positions has the shape ", FormatShape(list_.shape()),
        "; for this spec use [n] or [n, ", encoding.axes(), "]");
  }
  if (length_.has_value()) return FromStart(*length_);
  if (!start_ && !real_start_) {
    if (encoding.has_length()) return Range(encoding.length());
    if (!grid_.empty()) return GridCells(encoding.axes());
  }
  return InvalidArgument(
      "no positions are given; add ",
      encoding.spec().has_grid() ? "--grid HxW" : "--length N",
      " or --positions LIST");
}

absl::Status PositionFlags::SetPlacement(
    const v1::EncodingDescription& encoding, const TokenLayout& layout,
    EncodeOptions& options) const {
  POSENC_RETURN_IF_ERROR(CheckNoConflict(encoding));
  const int64_t seq = layout.seq_length();
  if (starts_.given()) {
    v1::SequenceStarts starts;
    POSENC_RETURN_IF_ERROR(starts_.CheckOnePerSequence(layout.batch_size()));
    POSENC_RETURN_IF_ERROR(starts_.ReadInto(*starts.mutable_starts()));
    options.placement = std::move(starts);
  } else if (list_.given()) {
    std::vector<int64_t> tokens = {layout.batch_size(), seq};
    if (!layout.batch_first()) std::swap(tokens[0], tokens[1]);
    if (encoding.axes() > 1 && list_.shape() == tokens &&
        ListAxes({seq}, encoding.axes())) {
      return InvalidArgument(
          "--positions has the shape ", FormatShape(tokens),
          ", which could be one number for each token, or ", encoding.axes(),
          " coordinates for each position, shared by all sequences; add a "
          "third axis that holds each token's coordinates");
    }
    if (auto shared = ListAxes({seq}, encoding.axes())) {
      POSENC_ASSIGN_OR_RETURN(options.placement, list_.ReadPositions(*shared));
    } else if (auto each = ListAxes(tokens, encoding.axes())) {
      POSENC_ASSIGN_OR_RETURN(v1::Positions all, list_.ReadPositions(*each));
      options.placement = TokenPositions{std::move(all)};
    } else {
      return InvalidArgument(
          "--positions has the shape ", FormatShape(list_.shape()),
          ", but the sequences have ", seq, " tokens; use [", seq,
          "] for all of them or ", FormatShape(tokens), " for each token",
          encoding.axes() > 1
              ? absl::StrCat(", with a last axis of ", encoding.axes())
              : "");
    }
  } else if (length_ || start_ || real_start_) {
    POSENC_ASSIGN_OR_RETURN(options.placement,
                            FromStart(length_.value_or(seq)));
  } else if (!grid_.empty() || encoding.spec().has_grid()) {
    // All of the grid, so that embeddings of another size are refused.
    POSENC_ASSIGN_OR_RETURN(options.placement, ForTable(encoding));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Positions> PositionFlags::FromStarts(
    const TokenLayout* layout) const {
  if (layout == nullptr || starts_.size() != layout->batch_size()) {
    return InvalidArgument("--starts has ", starts_.size(),
                           " entries; give one for each sequence of the "
                           "embeddings, with --before");
  }
  const int64_t batch = layout->batch_size();
  const int64_t seq = layout->seq_length();
  if (batch * seq > kMaxListLength) {
    return InvalidArgument("--starts is for at most ", kMaxListLength,
                           " tokens");
  }
  google::protobuf::RepeatedField<int64_t> starts;
  POSENC_RETURN_IF_ERROR(starts_.ReadInto(starts));
  std::vector<int64_t> ids(batch * seq);
  for (int64_t i = 0; i < batch * seq; ++i) {
    const int64_t start = starts[layout->batch_first() ? i / seq : i % batch];
    // The server refuses a start past the limit, and the sum must not overflow.
    ids[i] = std::min(start, 2 * kMaxPosition) +
             (layout->batch_first() ? i % seq : i / batch);
  }
  return Integers(ids);
}

absl::StatusOr<std::optional<v1::Positions>> PositionFlags::ForDiagnosis(
    const v1::EncodingDescription* encoding, const TokenLayout* layout,
    int64_t rows) const {
  POSENC_RETURN_IF_ERROR(CheckNoConflict(
      encoding != nullptr ? *encoding : v1::EncodingDescription()));
  if (starts_.given()) return FromStarts(layout);
  if (list_.given()) {
    // The last axis may hold coordinates. The others are batch and sequence.
    const std::vector<int64_t> shape = list_.shape();
    const size_t min_rank = layout != nullptr ? 3 : 2;
    const bool has_coordinates =
        shape.size() > 1 &&
        (encoding != nullptr ? shape.back() == encoding->axes()
                             : shape.size() >= min_rank && shape.end()[-2] > 1);
    const int64_t axes = has_coordinates ? shape.back() : 1;
    if (axes > kMaxAxes) {
      return InvalidArgument("--positions has the shape ", FormatShape(shape),
                             "; a position has at most ", kMaxAxes,
                             " coordinates");
    }
    return list_.ReadPositions(axes);
  }
  if (length_ == 0) {
    return InvalidArgument(
        "--length is 0; give the number of rows in the file");
  }
  if (length_ || start_ || real_start_) {
    return FromStart(length_.value_or(real_start_ ? rows : 0));
  }
  if (grid_.empty() || encoding == nullptr || encoding->has_length()) {
    return std::nullopt;
  }
  return GridCells(encoding->axes());
}

}  // namespace posenc::cli
