#include "core/numerics/waves/waves.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/numerics/exact/rounding.h"

namespace posenc {

Real Waves::KernelFrequency(const Real& frequency) const {
  return float32_angles ? 1 : AtLeastTiny(frequency);
}

std::vector<Real> Ladder(const Real& scale, const Real& base,
                         const Real& denominator, int first, int count) {
  // Far enough to end below kTiny or above kMaxFrequency whatever the scale,
  // and near enough that 2^15 such steps stay in MPFR's range.
  constexpr double kMaxExponent = 8192;
  const Real log_base = Log2(base);
  const auto exponent = [&](int i) {
    if (i == 0) return Real(0, base.bits());  // Exact, whatever the base.
    return Clamp(log_base * -i / denominator, -kMaxExponent, kMaxExponent);
  };
  const Real ratio = Exp2(exponent(1));

  std::vector<Real> terms;
  terms.reserve(count);
  for (int i = first; i < first + count; ++i) {
    // Multiplying is far cheaper than a power, but the kernel needs to know
    // which terms are exact.
    if (i == first || (log_base.exact() && exponent(i).IsInteger())) {
      terms.push_back(scale * Exp2(exponent(i)));
    } else {
      terms.push_back(terms.back() * ratio);
    }
  }
  return terms;
}

std::vector<Real> JoinRuns(
    absl::Span<const int> lengths, int first, int count,
    absl::FunctionRef<std::vector<Real>(int, int, int)> part_of_run) {
  std::vector<Real> joined;
  for (size_t run = 0; run < lengths.size(); first -= lengths[run++]) {
    const int begin = std::max(first, 0);
    const int end = std::min(first + count, lengths[run]);
    if (begin >= end) continue;
    for (Real& term : part_of_run(run, begin, end - begin)) {
      joined.push_back(std::move(term));
    }
  }
  return joined;
}

Real AtLeastTiny(const Real& x) {
  if (std::abs(x.ToDouble()) >= kTiny || x == 0) return x;
  return x < 0 ? Min(x, -kTiny) : Max(x, kTiny);
}

double PreciseWave(const Waves& waves, const double* position, int pair,
                   Phase phase, v1::Dtype dtype) {
  const int axis = waves.AxisOf(pair);
  return RoundCorrectly(dtype, [&](int bits) -> Estimate {
    const Real amplitude = waves.amplitude(bits);
    const Real frequency = waves.frequencies(pair, 1, bits).front();
    const Real angle = AtLeastTiny(
        waves.float32_angles
            ? Real(static_cast<float>(position[axis]) *
                       static_cast<float>(frequency.ToDouble()),
                   bits)
            : (Real(position[axis], bits) + waves.offsets[axis]) * frequency);

    // Only these can be ties: the sine and cosine of any other algebraic angle
    // are transcendental.
    if (amplitude == 0) return {0, 0};
    if (angle == 0) return {phase == Phase::kSine ? Real(0) : amplitude, 0};

    const Real value =
        amplitude * (phase == Phase::kSine ? Sin(angle) : Cos(angle));
    return {value,
            Ldexp(Abs(value) + Abs(amplitude * angle), kGuardBits - bits)};
  });
}

}  // namespace posenc
