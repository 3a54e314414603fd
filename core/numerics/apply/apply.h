// The SIMD kernels that combine embeddings with a table. EncodeMode, in the
// schema, defines each rounding. A NaN stays a NaN, of any sign and payload.

#ifndef POSENC_CORE_NUMERICS_APPLY_APPLY_H_
#define POSENC_CORE_NUMERICS_APPLY_APPLY_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/spec.pb.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Rows of embeddings, each with the table's row for its position.
struct RowsToEncode {
  v1::Dtype dtype;
  int64_t width;
  double scale;
  const std::byte* embeddings;
  absl::Span<const std::byte* const> table_rows;

  // Values from one row of `embeddings` to the next, if that is not `width`.
  std::optional<int64_t> stride;
};

// Which channels of a head RoPE rotates, and how they are paired.
struct Rotation {
  // `spec` is normalized.
  static Rotation Of(const v1::RotarySpec& spec);

  int64_t start = 0;
  int64_t pairs = 0;
  bool interleaved = false;
  bool inverse = false;

  // The rotated channels are cut into this many equal blocks, and each block is
  // paired by itself.
  int64_t blocks = 1;
};

// In each, `out` takes the rows one after another, and overlaps no input.

// The table has the embeddings' dtype and width.
void AddRows(const RowsToEncode& rows, std::byte* out);

// The table has the embeddings' dtype, and `table_width`.
void ConcatRows(const RowsToEncode& rows, int64_t table_width, std::byte* out);

// The table is a RoPE table, in RotationDtype(rows.dtype).
void RotateRows(const RowsToEncode& rows, const Rotation& rotation,
                std::byte* out);

// Copies with streaming stores, which save reading `to` into the processor's
// cache first. Another thread may read `to` only after this one has called the
// second function.
void CopyPastCache(ByteSpan from, std::byte* to);
void FinishCopiesPastCache();

inline v1::Dtype RotationDtype(v1::Dtype embeddings) {
  return embeddings == v1::DTYPE_FLOAT64 ? embeddings : v1::DTYPE_FLOAT32;
}

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_APPLY_APPLY_H_
