#ifndef POSENC_CORE_NUMERICS_WAVES_WAVE_PLAN_H_
#define POSENC_CORE_NUMERICS_WAVES_WAVE_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/numerics/waves/wave_kernel.h"
#include "core/numerics/waves/waves.h"

namespace posenc {

// Waves with their constants worked out, ready to fill rows. Immutable, so any
// number of threads may use one.
//
// Rows are written one after another to `out`, in a floating-point `dtype`, and
// meet the numeric contract of docs/reference/numerics.md. Every coordinate
// must be finite and at most 2^53 in magnitude.
class WavePlan {
 public:
  // Fails if a frequency is past kMaxFrequency, or if its period is almost
  // exactly a whole number of positions (see PeriodChecker).
  static absl::StatusOr<WavePlan> Create(Waves waves);

  // The rows of `count` consecutive integers from `first` on, each standing for
  // the same coordinate on every axis. The offsets must all be equal.
  void FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                 std::byte* out) const;

  // The rows of any positions, waves().axes() coordinates each. Several times
  // slower per row than FillRange().
  void FillAt(absl::Span<const double> coordinates, v1::Dtype dtype,
              std::byte* out) const;

  const Waves& waves() const { return waves_; }

  // The memory that the plan holds.
  int64_t bytes() const;

 private:
  explicit WavePlan(Waves waves) : waves_(std::move(waves)) {}

  void ZeroUnusedChannels(int64_t rows, v1::Dtype dtype, std::byte* out) const;

  Waves waves_;
  WaveConstants constants_;
};

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_WAVES_WAVE_PLAN_H_
