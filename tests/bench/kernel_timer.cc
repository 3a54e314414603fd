// posenc-kernel-timer [SIMD_TARGET] times the kernels on one thread. They write
// to memory that is already mapped, as the server's recycled blocks are.

#include <algorithm>
#include <cstring>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/encodings/checked_spec.h"
#include "core/numerics/apply/apply.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/chunk.h"
#include "core/tensor/dtype.h"
#include "tests/bench/timer.h"

namespace posenc {
namespace {

using Kernel = std::function<absl::Status(std::byte* out)>;

absl::StatusOr<std::shared_ptr<const Encoding>> PlanOf(const Order& order) {
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec,
                          CheckedSpec::Create(order.spec));
  return spec.Plan();
}

// As the server does for a spec that it has not seen.
absl::Status PlanAndBuildBlocks(const Order& order, std::byte* out) {
  POSENC_ASSIGN_OR_RETURN(const auto plan, PlanOf(order));
  const int64_t row_bytes = order.bytes / order.rows;
  for (int64_t row = 0; row < order.rows; row += RowsPerChunk(row_bytes)) {
    const int64_t count = std::min(RowsPerChunk(row_bytes), order.rows - row);
    const MutableByteSpan block(out + row * row_bytes, count * row_bytes);
    POSENC_RETURN_IF_ERROR(
        plan->FillRange(row, count, order.dtype, block.data()));
    Checksum(block);
  }
  return absl::OkStatus();
}

// A row of the input is one vector to add to, or several heads to rotate.
absl::StatusOr<Kernel> Applying(const Order& order, const Encoding& plan) {
  const bool rotates = order.spec.has_rotary();
  const int64_t width = rotates ? order.spec.rotary().head_dim() : order.dim;
  const v1::Dtype dtype = rotates ? RotationDtype(order.dtype) : order.dtype;
  const int64_t row_bytes = width * DtypeSize(dtype);
  const auto table = std::make_shared<Buffer>(order.rows * row_bytes);
  POSENC_RETURN_IF_ERROR(plan.FillRange(0, order.rows, dtype, table->data()));
  std::vector<const std::byte*> table_rows;
  for (int64_t row = 0; row < order.rows; ++row) {
    table_rows.insert(table_rows.end(), order.dim / width,
                      table->data() + row * row_bytes);
  }
  return [&order, table, table_rows, width, rotates](std::byte* out) {
    const RowsToEncode rows = {order.dtype, width, order.scale,
                               order.input.data(), table_rows};
    if (rotates) {
      RotateRows(rows, {.pairs = width / 2}, out);
    } else {
      AddRows(rows, out);
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> KernelFor(const Order& order) {
  POSENC_ASSIGN_OR_RETURN(const auto plan, PlanOf(order));
  if (order.work == "table") {
    return [&order, plan](std::byte* out) {
      return plan->FillRange(0, order.rows, order.dtype, out);
    };
  }
  if (order.work == "new table") {
    return [&order](std::byte* out) { return PlanAndBuildBlocks(order, out); };
  }
  if (order.work == "scattered") {
    PositionList list = {.coordinates = std::vector<double>(order.rows)};
    std::memcpy(list.coordinates.data(), order.input.data(),
                order.rows * sizeof(double));
    return [&order, plan, list](std::byte* out) {
      return plan->FillAt(list, order.dtype, out);
    };
  }
  if (order.work == "memcpy") {
    return [&order](std::byte* out) {
      std::memcpy(out, order.input.data(), order.bytes);
      return absl::OkStatus();
    };
  }
  if (order.work == "apply") return Applying(order, *plan);
  return InvalidArgument("there is no work called ", order.work);
}

absl::StatusOr<Work> Prepare(const Order& order) {
  POSENC_ASSIGN_OR_RETURN(const Kernel kernel, KernelFor(order));
  const auto result = std::make_shared<Buffer>(order.bytes);
  std::memset(result->data(), 0xFF, order.bytes);
  return [kernel, result](std::ostream* kept) {
    POSENC_RETURN_IF_ERROR(kernel(result->data()));
    Keep(result->span(), kept);
    return absl::OkStatus();
  };
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) {
  if (argc > 1 && !posenc::ForceSimdTarget(argv[1]).ok()) {
    std::cerr << "this processor has no " << argv[1] << "\n";
    return 2;
  }
  std::cout << posenc::ActiveSimdTarget() << std::endl;
  return posenc::ServeTimer(posenc::Prepare);
}
