#include "core/numerics/waves/near_tie_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/base/status.h"
#include "core/numerics/exact/rounding.h"

namespace posenc {
namespace {

// A slope that is right to these is off by far less than any sine's own bend.
constexpr int kSlopeBits = 704 + kGuardBits;

TwoDoubles ToTwoDoubles(const Real& x) {
  const double high = x.ToDouble();
  return {high, (x - high).ToDouble()};
}

// The denominator of the best fraction for the significand of `x` that has one
// up to 2^25: the last convergent of its continued fraction.
int64_t BestDenominator(double x) {
  constexpr int64_t kLimit = 1 << 25;
  int exponent = 0;
  int64_t above = std::ldexp(std::frexp(x, &exponent), 53);
  int64_t below = int64_t{1} << 52;
  int64_t earlier = 0;
  int64_t denominator = 1;
  for (above %= below; above != 0;) {
    const int64_t term = below / above;
    if (term > kLimit || earlier + term * denominator > kLimit) break;
    earlier = std::exchange(denominator, earlier + term * denominator);
    below = std::exchange(above, below % above);
  }
  return denominator;
}

// The odd part of the denominator, if `x` is within 2^-80 of a short fraction.
// Otherwise 1.
double OddDenominator(const Real& x) {
  const uint64_t denominator = BestDenominator(x.ToDouble());
  const double odd = denominator >> std::countr_zero(denominator);
  const auto [high, low] = ToTwoDoubles(x * odd);
  return std::abs(low) < high * 0x1p-80 ? odd : 1;
}

// Returns false if the slopes need more than the `bits` that made
// `frequencies`.
bool SetSlopes(const Waves& waves, absl::Span<const Real> frequencies, int bits,
               WaveConstants& constants) {
  // Both factors may be doubles, whose product needs more bits than they have.
  const Real amplitude = Real(1, bits) * waves.amplitude(bits);
  constants.slope_error = std::ldexp(4, kGuardBits - bits);
  constants.slope_high.clear();
  constants.slope_low.clear();
  constants.slope_divisors.clear();
  bool is_enough = true;
  for (const Real& frequency : frequencies) {
    const Real slope = Abs(amplitude * waves.KernelFrequency(frequency));
    // A faster wave's bend outweighs what two doubles lack of a fraction.
    const bool is_slow = std::abs(frequency.ToDouble()) < 0x1p-40;
    const double divisor = is_slow ? OddDenominator(slope) : 1;
    const auto [high, low] =
        ToTwoDoubles(divisor == 1 ? slope : slope * divisor);
    constants.slope_high.push_back(high);
    constants.slope_low.push_back(low);
    constants.slope_divisors.push_back(divisor);
    constants.has_divisors |= divisor != 1;
    is_enough &= !is_slow || std::abs(low) >= high * 0x1p-130;
  }
  return is_enough;
}

}  // namespace

void PlanNearTies(const Waves& waves, absl::Span<const Real> frequencies,
                  WaveConstants& constants) {
  const Real peak = Abs(waves.amplitude(kPlanBits));
  constants.peak = ToTwoDoubles(peak);
  constants.peak_error = std::abs(constants.peak[1]) * 0x1p-51 +
                         (peak.exact() ? 0
                                       : std::ldexp(4 * constants.peak[0],
                                                    kGuardBits - kPlanBits));
  constants.turn_slope = ToTwoDoubles(2 * Real::Pi(kPlanBits) * peak);
  if (!SetSlopes(waves, frequencies, kPlanBits, constants)) {
    SetSlopes(waves, waves.frequencies(0, waves.pairs(), kSlopeBits),
              kSlopeBits, constants);
  }
}

absl::Status PeriodChecker::Accept(int pair, const Real& turns) {
  constexpr int64_t kMaxPeriod = 1 << 16;
  const Real size = Abs(turns);
  const int64_t period = BestDenominator(1 + (size - Floor(size)).ToDouble());
  if (period > kMaxPeriod) return absl::OkStatus();
  const Real whole = Floor(size * period + 0.5);
  if (whole == 0) return absl::OkStatus();
  // A fraction of pi, rounded to a double, usually misses by about 2^-54.
  const double miss = std::abs((size * period - whole).ToDouble());
  if (miss < 0x1p-57) returns_per_row_ += 1.0 / period;

  // The reduction's own error grows with the turns.
  const bool is_exact = miss < 0x1p-70 * std::max(size.ToDouble(), 1.0);
  if (!is_exact && returns_per_row_ <= 1) return absl::OkStatus();
  return InvalidArgument(
      "pair ", pair, is_exact ? "" : ", like others before it,",
      " would repeat every ", period, " positions to within 2^-",
      is_exact ? 70 : 57,
      ", which can make a table far slower to round; change the base or the "
      "scale in its last digit");
}

const std::array<FineTerm, 14>& FineSeries() {
  static const auto series = [] {
    const Real turn = 2 * Real::Pi(kPlanBits);
    std::array<FineTerm, 14> terms;
    Real sine = turn;
    for (size_t i = 0; i < terms.size(); ++i) {
      const Real fall = sine * turn / (2.0 * i + 2);
      terms.rbegin()[i] = {ToTwoDoubles(sine), ToTwoDoubles(fall)};
      sine = fall * turn / (-2.0 * i - 3);
    }
    return terms;
  }();
  return series;
}

}  // namespace posenc
