#ifndef POSENC_CLIENT_PYTHON_NATIVE_PARALLEL_H_
#define POSENC_CLIENT_PYTHON_NATIVE_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace posenc {

// The rows of a result, and how to share them out.
struct RowSplit {
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int threads = 1;  // At most. The calling thread is one.

  // Where to begin, and when to stop taking more rows.
  int64_t first = 0;
  absl::Duration time_limit = absl::InfiniteDuration();
};

// Calls write(first, count) on runs of rows, from several threads, and returns
// the first row that is still to be written. It always writes some.
//
// The threads end before it returns, so there is no pool to lose in a fork.
absl::StatusOr<int64_t> WriteInParallel(
    const RowSplit& split,
    absl::FunctionRef<absl::Status(int64_t, int64_t)> write);

}  // namespace posenc

#endif  // POSENC_CLIENT_PYTHON_NATIVE_PARALLEL_H_
