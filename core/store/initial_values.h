// The values that a new table can start from.

#ifndef POSENC_CORE_STORE_INITIAL_VALUES_H_
#define POSENC_CORE_STORE_INITIAL_VALUES_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "core/tensor/stream.h"

namespace posenc {

// Fills `out` with whole rows, from `first_row` on.
using RowFiller =
    std::function<absl::Status(int64_t first_row, MutableByteSpan out)>;

// A tensor of the shape [rows, dim] that is read in whole rows.
std::unique_ptr<TensorSource> FilledTensor(v1::TensorInfo info, RowFiller fill);

// The same, with normally distributed values of mean 0. docs/reference/store.md
// defines them, and they may never change.
std::unique_ptr<TensorSource> NormalTensor(const v1::TensorInfo& info,
                                           uint64_t seed, double stddev);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_INITIAL_VALUES_H_
