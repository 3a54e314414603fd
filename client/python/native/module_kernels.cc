#include "client/python/native/module_kernels.h"

#include <algorithm>
#include <vector>

#include "client/python/native/parallel.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// Encodes `count` rows that differ only in their last index.
void EncodeRun(const ModuleCall& call, int64_t first, int64_t count,
               std::vector<const std::byte*>& table_rows, std::byte* out) {
  const auto row_of = [&](const StridedRows& tensor, v1::Dtype dtype) {
    const auto& [outer, middle, inner] = tensor.strides;
    const int64_t line = first / call.shape[2];
    return tensor.data +
           (line / call.shape[1] * outer + line % call.shape[1] * middle +
            first % call.shape[2] * inner) *
               DtypeSize(dtype);
  };
  const bool rotates = call.mode == v1::ENCODE_MODE_ROTATE;
  const v1::Dtype table_dtype =
      rotates ? RotationDtype(call.dtype) : call.dtype;
  const std::byte* const table = row_of(call.table, table_dtype);
  const int64_t table_step = call.table.strides[2] * DtypeSize(table_dtype);
  table_rows.resize(count);
  for (int64_t i = 0; i < count; ++i) table_rows[i] = table + i * table_step;

  const RowsToEncode rows = {.dtype = call.dtype,
                             .width = call.x.width,
                             .scale = call.scale,
                             .embeddings = row_of(call.x, call.dtype),
                             .table_rows = table_rows,
                             .stride = call.x.strides[2]};
  if (rotates) {
    RotateRows(rows, call.rotation, out);
  } else if (call.mode == v1::ENCODE_MODE_CONCAT) {
    ConcatRows(rows, call.table.width, out);
  } else {
    AddRows(rows, out);
  }
}

}  // namespace

absl::Status RunModuleKernel(const ModuleCall& call, std::byte* out) {
  const int64_t appended =
      call.mode == v1::ENCODE_MODE_CONCAT ? call.table.width : 0;
  const RowSplit split = {
      .rows = call.shape[0] * call.shape[1] * call.shape[2],
      .row_bytes = (call.x.width + appended) * DtypeSize(call.dtype),
      .threads = call.threads};
  const auto write = [&](int64_t first, int64_t count) {
    std::vector<const std::byte*> table_rows;
    for (int64_t row = first, run = 0; row < first + count; row += run) {
      run = std::min(first + count - row, call.shape[2] - row % call.shape[2]);
      EncodeRun(call, row, run, table_rows, out + row * split.row_bytes);
    }
    return absl::OkStatus();
  };
  return WriteInParallel(split, write).status();
}

}  // namespace posenc
