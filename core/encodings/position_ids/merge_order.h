// Merge order, in which a vision tower takes patches that it will later merge:
// square by square, and row by row within each square. A merge size of 0 or 1
// means row-major order.

#ifndef POSENC_CORE_ENCODINGS_POSITION_IDS_MERGE_ORDER_H_
#define POSENC_CORE_ENCODINGS_POSITION_IDS_MERGE_ORDER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace posenc {

// Fails unless squares of this side tile the last two axes of `shape`.
absl::Status CheckMergeSize(int size, absl::Span<const int64_t> shape,
                            absl::string_view field = "merge_size");

// The row-major index of the patch at `index` in merge order, in a grid of this
// width. Any earlier frames count too.
int64_t RowMajorIndex(int64_t index, int64_t width, int size);

// The inverse of RowMajorIndex().
int64_t MergeOrderIndex(int64_t index, int64_t width, int size);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITION_IDS_MERGE_ORDER_H_
