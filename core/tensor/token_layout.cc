#include "core/tensor/token_layout.h"

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<TokenLayout> TokenLayout::Create(const v1::TensorInfo& input,
                                                std::optional<int> seq_axis) {
  POSENC_RETURN_IF_ERROR(WithPrefix("input.", ByteSize(input).status()));
  if (!IsFloat(input.dtype())) {
    return InvalidArgument("input.dtype is ", DtypeName(input.dtype()),
                           "; use float32, float16, bfloat16 or float64");
  }
  absl::Span<const int64_t> shape = input.shape();
  const int rank = shape.size();
  if (rank < 2 || rank > 4) {
    return InvalidArgument("input.shape is ", FormatShape(shape),
                           "; use two to four axes, such as [seq, dim] or "
                           "[batch, seq, dim]");
  }
  if (shape.back() < 1 || shape.back() > kMaxWidth) {
    return InvalidArgument("input.shape is ", FormatShape(shape),
                           "; use a width from 1 to the limit of ", kMaxWidth);
  }
  const int given = seq_axis.value_or(-2);
  const int seq = given < 0 ? given + rank : given;
  if (seq < 0 || seq >= rank - 1) {
    return InvalidArgument("seq_axis is ", given, ", and input.shape is ",
                           FormatShape(shape), "; choose an axis from 0 to ",
                           rank - 2, ", since the last holds the channels");
  }

  TokenLayout layout;
  layout.width_ = shape.back();
  shape.remove_suffix(1);
  const auto axis = [&](int i) {
    return Axis{shape[i], ElementCount(shape.subspan(i + 1))};
  };
  layout.rows_ = ElementCount(shape);
  layout.seq_ = axis(seq);
  layout.seq_axis_ = seq;
  if (rank > 2) {
    layout.batch_first_ = seq > 0;
    layout.batch_ = axis(seq > 0 ? 0 : 1);
  }
  return layout;
}

Truncation::Truncation(const TokenLayout& layout, int64_t kept_tokens)
    : rows_(layout.rows()), period_(std::max<int64_t>(rows_, 1)), kept_(rows_) {
  if (rows_ == 0 || kept_tokens == layout.seq_length()) return;
  period_ = layout.seq_length() * layout.seq_.stride;
  kept_ = kept_tokens * layout.seq_.stride;
}

}  // namespace posenc
