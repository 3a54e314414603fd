#include "core/engine/calls/received_tensor.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::StatusOr<ChunkChecker> ExpectRows(const std::string& field,
                                        const v1::TensorInfo& info) {
  const absl::StatusOr<int64_t> size = ByteSize(info);
  if (!size.ok()) return WithPrefix(field + ": ", size.status());
  if (info.shape().empty()) {
    return InvalidArgument(field,
                           " is a single number; give it at least one axis");
  }
  const int64_t width = info.shape_size() == 1 ? 1 : *info.shape().rbegin();
  if (width > kMaxWidth) {
    return InvalidArgument(field, " has the shape ", FormatShape(info.shape()),
                           "; use a last axis of at most ", kMaxWidth);
  }
  const int64_t row_bytes =
      std::max<int64_t>(width, 1) * DtypeSize(info.dtype());
  return ChunkChecker(field + " chunk", row_bytes, 0, *size / row_bytes);
}

absl::StatusOr<ReceivedTensor> ReceivedTensor::Declare(
    const std::string& field, const v1::TensorInfo& info) {
  POSENC_ASSIGN_OR_RETURN(ChunkChecker checker, ExpectRows(field, info));
  return ReceivedTensor(info, *ByteSize(info), std::move(checker));
}

absl::Status ReceivedTensor::Accept(const v1::Chunk& chunk) {
  POSENC_RETURN_IF_ERROR(checker_.Accept(chunk).status());
  const ByteSpan data = AsBytes(chunk.data());
  bytes_.reserve(size_);
  bytes_.insert(bytes_.end(), data.begin(), data.end());
  return absl::OkStatus();
}

}  // namespace posenc
