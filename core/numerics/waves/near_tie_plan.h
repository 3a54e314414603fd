// Precomputes the constants of near_tie-inl.h, which rounds values near a tie
// without calling MPFR.

#ifndef POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_PLAN_H_
#define POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_PLAN_H_

#include <array>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/numerics/exact/real.h"
#include "core/numerics/waves/wave_kernel.h"
#include "core/numerics/waves/waves.h"

namespace posenc {

// Sets the peak and the slopes. `frequencies` are those of `waves`.
void PlanNearTies(const Waves& waves, absl::Span<const Real> frequencies,
                  WaveConstants& constants);

// Rejects frequencies whose period is almost exactly a whole number of
// positions. Their values could stay near a rounding tie for thousands of rows.
// docs/reference/numerics.md has the limits.
class PeriodChecker {
 public:
  // Takes each pair's turns per position.
  absl::Status Accept(int pair, const Real& turns);

 private:
  double returns_per_row_ = 0;  // Of all the nearly periodic pairs so far.
};

// One term of the series in y^2 of sin(2 pi y) / y and (1 - cos(2 pi y)) / y^2.
struct FineTerm {
  TwoDoubles sine;
  TwoDoubles fall;
};

// From the last term to the first. For |y| <= 1/8 the rest is under 2^-110.
const std::array<FineTerm, 14>& FineSeries();

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_WAVES_NEAR_TIE_PLAN_H_
