#include "core/encodings/position_ids/merge_order.h"

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/encodings/field_checks.h"

namespace posenc {

absl::Status CheckMergeSize(int size, absl::Span<const int64_t> shape,
                            absl::string_view field) {
  POSENC_RETURN_IF_ERROR(CheckInteger(field, size, 0, kMaxWidth));
  if (size <= 1) return absl::OkStatus();
  if (shape.size() < 2) {
    return InvalidArgument(field, " is ", size,
                           "; give the grid a height and a width too");
  }
  const int64_t height = shape.rbegin()[1];
  const int64_t width = shape.back();
  if (height % size == 0 && width % size == 0) return absl::OkStatus();
  return InvalidArgument(field, " is ", size, ", but the grid is ", height,
                         " x ", width, "; use a size that divides both");
}

int64_t RowMajorIndex(int64_t index, int64_t width, int size) {
  if (size <= 1) return index;
  const int64_t in_band =
      index % (width * size);  // A band is a row of squares.
  const int64_t row = in_band / size % size;
  const int64_t column = in_band / size / size * size + in_band % size;
  return index - in_band + row * width + column;
}

int64_t MergeOrderIndex(int64_t index, int64_t width, int size) {
  if (size <= 1) return index;
  const int64_t in_band = index % (width * size);
  const int64_t row = in_band / width;
  const int64_t column = in_band % width;
  return index - in_band + (column / size * size + row) * size + column % size;
}

}  // namespace posenc
