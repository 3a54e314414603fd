// What the two timers in C++ share. timer.py describes how they are driven.

#ifndef POSENC_TESTS_BENCH_TIMER_H_
#define POSENC_TESTS_BENCH_TIMER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/shared_bytes.h"
#include "posenc/v1/spec.pb.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// What to time. A work reads only the fields that it needs.
struct Order {
  std::string work;
  v1::EncodingSpec spec;
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  int64_t rows = 0;
  int64_t dim = 0;
  int64_t bytes = 0;  // Of the result.
  double scale = 1;
  SharedBytes input;  // Embeddings, or positions as doubles.
  std::string address;
  int calls = 1;  // That make one run.
};

// Does the work once, and writes its result to `kept` unless that is null.
using Work = std::function<absl::Status(std::ostream* kept)>;

// Obeys standard input until it ends, and returns the exit code. `prepare` does
// all that is not to be timed; the order outlives the work.
int ServeTimer(
    const std::function<absl::StatusOr<Work>(const Order&)>& prepare);

void Keep(ByteSpan bytes, std::ostream* kept);

}  // namespace posenc

#endif  // POSENC_TESTS_BENCH_TIMER_H_
