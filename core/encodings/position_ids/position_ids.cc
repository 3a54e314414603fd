#include "core/encodings/position_ids/position_ids.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/position_ids/noise.h"
#include "core/encodings/position_ids/shard.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<PositionIdBuilder> PositionIdBuilder::Create(
    v1::BuildPositionsHeader header) {
  v1::Shard shard = header.shard();
  if (!header.has_shard()) shard.set_count(1);

  PositionIdBuilder builder(std::move(header));
  POSENC_RETURN_IF_ERROR(builder.ReadSource());
  POSENC_RETURN_IF_ERROR(builder.CheckOffsetsAndNoise());
  POSENC_ASSIGN_OR_RETURN(builder.runs_, ShardRuns(shard, builder.boundaries_));
  builder.DescribeResult();
  return builder;
}

absl::Status PositionIdBuilder::ReadSource() {
  if (header_.has_mask()) {
    const v1::TensorInfo& mask = header_.mask();
    POSENC_RETURN_IF_ERROR(WithPrefix("mask.", ByteSize(mask).status()));
    if (mask.shape().empty() || mask.shape_size() > 2) {
      return InvalidArgument("mask.shape is ", FormatShape(mask.shape()),
                             "; use [seq] or [batch, seq]");
    }
    if (mask.shape_size() == 2) sequences_ = mask.shape(0);
    boundaries_.push_back(*mask.shape().rbegin());
  } else if (header_.has_segments()) {
    sequences_ = header_.segments().lengths_size();
    POSENC_RETURN_IF_ERROR(
        CheckInteger("segments: their number", sequences_, 0, kMaxSegments));
    for (const int64_t length : header_.segments().lengths()) {
      POSENC_RETURN_IF_ERROR(CheckInteger(
          absl::StrCat("segments.lengths[", boundaries_.size() - 1, "]"),
          length, 0, kMaxPosition - boundaries_.back()));
      boundaries_.push_back(boundaries_.back() + length);
    }
  } else if (header_.has_spans()) {
    POSENC_ASSIGN_OR_RETURN(spans_, SpanLayout::Create(header_.spans()));
    boundaries_.push_back(spans_->tokens());
  } else {
    return InvalidArgument(
        "the header has no source; set mask, segments or spans");
  }
  return absl::OkStatus();
}

absl::Status PositionIdBuilder::CheckOffsetsAndNoise() const {
  const v1::PositionNoise& noise = header_.noise();
  if (!header_.offsets().empty() && header_.offsets_size() != sequences_) {
    return InvalidArgument("offsets has ", header_.offsets_size(),
                           " entries; give one for each of the ", sequences_,
                           " sequences");
  }
  // Each addend must leave room for those before it, under the limit of 2^53.
  const int64_t id_limit = spans_ ? spans_->id_limit() : boundaries_.back();
  POSENC_RETURN_IF_ERROR(
      CheckInteger("the number of positions", id_limit, 0, kMaxPosition));
  int64_t room = kMaxPosition - id_limit;
  POSENC_RETURN_IF_ERROR(CheckReal("noise.jitter", noise.jitter(), 0, room));
  const auto jitter = static_cast<int64_t>(std::ceil(noise.jitter()));
  room -= jitter;
  POSENC_RETURN_IF_ERROR(
      CheckInteger("noise.max_offset", noise.max_offset(), 0, room));
  room -= noise.max_offset();
  for (int i = 0; i < header_.offsets_size(); ++i) {
    POSENC_RETURN_IF_ERROR(CheckInteger(absl::StrCat("offsets[", i, "]"),
                                        header_.offsets(i),
                                        jitter - kMaxPosition, room));
  }
  return absl::OkStatus();
}

void PositionIdBuilder::DescribeResult() {
  for (const v1::TokenRun& run : runs_) {
    rows_ += run.count();
    if (header_.has_shard()) *result_.add_token_runs() = run;
  }
  v1::TensorInfo& tensor = *result_.mutable_tensor();
  tensor.set_dtype(header_.noise().jitter() != 0 ? v1::DTYPE_FLOAT64
                                                 : v1::DTYPE_INT64);
  if (header_.mask().shape_size() == 2) tensor.add_shape(sequences_);
  tensor.add_shape(rows_);
  rows_ = ElementCount(tensor.shape());

  if (header_.has_segments()) {
    result_.mutable_boundaries()->Add(boundaries_.begin(), boundaries_.end());
  }
  if (spans_.has_value()) {
    tensor.add_shape(axes());
    result_.set_next_position(spans_->next_position() + OffsetOf(0));
  }
}

int64_t PositionIdBuilder::OffsetOf(int64_t sequence) const {
  return (header_.offsets().empty() ? 0 : header_.offsets(sequence)) +
         RandomOffset(header_.noise(), sequence);
}

void PositionIdBuilder::WriteRow(int64_t sequence, int64_t token,
                                 std::byte* out) const {
  const std::array<int64_t, 3> ids =
      spans_.has_value() ? spans_->IdsOf(token) : std::array<int64_t, 3>{token};
  const int64_t offset = OffsetOf(sequence);
  const double jitter = RandomJitter(header_.noise(), sequence, token);
  for (int axis = 0; axis < axes(); ++axis) {
    StoreElement(result_.tensor().dtype(), (ids[axis] + offset) + jitter,
                 out + axis * sizeof(int64_t));
  }
}

void PositionIdBuilder::Generate(int64_t count, std::byte* out) {
  for (int64_t row = 0; row < count; ++row) {
    const int64_t token = runs_[run_].first() + token_in_run_;
    const auto start =
        std::upper_bound(boundaries_.begin(), boundaries_.end(), token) - 1;
    WriteRow(start - boundaries_.begin(), token - *start,
             out + row * row_bytes());
    if (++token_in_run_ == runs_[run_].count()) {
      ++run_;
      token_in_run_ = 0;
    }
  }
}

absl::StatusOr<int64_t> PositionIdBuilder::FromMask(ByteSpan elements,
                                                    std::byte* out) {
  const v1::Dtype dtype = header_.mask().dtype();
  const int64_t size = DtypeSize(dtype);
  int64_t rows = 0;
  for (size_t at = 0; at < elements.size(); at += size, ++element_) {
    const int64_t sequence = element_ / boundaries_.back();
    const int64_t step = element_ % boundaries_.back();
    if (step == 0) real_tokens_ = 0;
    const double value = ElementAsDouble(dtype, &elements[at]);
    if (value != 0 && value != 1) {
      return InvalidArgument("mask is ", FormatReal(value), " at token ", step,
                             " of sequence ", sequence,
                             "; use 1 for a real token and 0 for padding");
    }
    const auto has_step = [&](const v1::TokenRun& run) {
      return step >= run.first() && step < run.first() + run.count();
    };
    if (std::any_of(runs_.begin(), runs_.end(), has_step)) {
      std::byte* row = out + rows++ * row_bytes();
      std::memset(row, 0, row_bytes());
      if (value == 1) WriteRow(sequence, real_tokens_, row);
    }
    if (value == 1) ++real_tokens_;
  }
  return rows;
}

}  // namespace posenc
