#include "core/waves/wave_plan.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/exact/rounding.h"
#include "core/simd/dispatch.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// Three doubles hold 159 bits.
constexpr int kPlanBits = 192 + kGuardBits;

// A slope that is right to these is off by far less than any sine's own bend.
constexpr int kFineBits = 704 + kGuardBits;

// More steps mean fewer anchors, until their lists outgrow the CPU's cache.
int StepCount(int stride) {
  return std::clamp<int>(2 * kMiB / (2 * sizeof(double) * stride), 8, 32);
}

std::array<double, 2> ToTwoDoubles(const Real& x) {
  const double high = x.ToDouble();
  return {high, (x - high).ToDouble()};
}

// The denominator of the best fraction for the significand of `x` that has one
// up to 2^25: the last convergent of its continued fraction.
double BestDenominator(double x) {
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

// The frequency that the kernel multiplies by.
Real KernelFrequency(const Waves& waves, Real frequency) {
  return waves.float32_angles ? 1 : AtLeastTiny(std::move(frequency));
}

// Returns false if the slopes need more than the `bits` that made
// `frequencies`.
bool SetSlopes(const Waves& waves, const std::vector<Real>& frequencies,
               int bits, WaveConstants& constants) {
  const Real amplitude = waves.amplitude(bits);
  constants.slope_error = std::ldexp(4, kGuardBits - bits);
  constants.slope_high.clear();
  constants.slope_low.clear();
  constants.slope_divisors.clear();
  bool is_enough = true;
  for (const Real& frequency : frequencies) {
    const Real slope = Abs(amplitude * KernelFrequency(waves, frequency));
    const double divisor = BestDenominator(slope.ToDouble());
    const auto [high, low] = ToTwoDoubles(slope * divisor);
    constants.slope_high.push_back(high);
    constants.slope_low.push_back(low);
    constants.slope_divisors.push_back(divisor);
    // Nearly a short fraction, and so slow that the sine hardly bends.
    is_enough &= std::abs(low) >= high * 0x1p-130 ||
                 std::abs(frequency.ToDouble()) >= 0x1p-40;
  }
  return is_enough;
}

}  // namespace

const std::array<FineTerm, 14>& FineSeries() {
  static const auto series = [] {
    const Real turn = 2 * Real::Pi(kPlanBits);
    std::array<FineTerm, 14> terms;
    Real cosine(1, kPlanBits);
    for (size_t i = 0; i < terms.size(); ++i) {
      const Real sine = cosine * turn / (2 * i + 1);
      terms.rbegin()[i] = {ToTwoDoubles(sine), ToTwoDoubles(cosine)};
      cosine = sine * turn / (-2.0 * i - 2);
    }
    return terms;
  }();
  return series;
}

absl::StatusOr<WavePlan> WavePlan::Create(Waves waves) {
  const int pairs = waves.pairs();
  const Real amplitude = waves.amplitude(kPlanBits);
  const Real turns_per_radian = 0.5 / Real::Pi(kPlanBits);

  WaveConstants constants;
  constants.stride =
      (pairs + kMaxGroup + kMaxLanes - 2) / kMaxLanes * kMaxLanes;
  constants.amplitude = amplitude.ToOddDouble();
  constants.peak_low =
      (Abs(amplitude) - std::abs(constants.amplitude)).ToDouble();
  constants.peak_error =
      std::abs(constants.peak_low) * 0x1p-50 +
      (amplitude.exact() ? 0 : std::abs(constants.amplitude) * 0x1p-190);
  constants.turn_slope = ToTwoDoubles(Abs(amplitude) / turns_per_radian);
  const std::vector<Real> frequencies = waves.frequencies(0, pairs, kPlanBits);
  for (const Real& frequency : frequencies) {
    const double radians = frequency.ToDouble();
    if (!(std::abs(radians) <= kMaxFrequency)) {
      return InvalidArgument(
          "pair ", constants.turns_high.size(), " would turn by ",
          FormatReal(radians), " radians per position, and the limit is ",
          FormatReal(kMaxFrequency), "; raise the base or lower the scale");
    }
    constants.largest_frequency =
        std::max(constants.largest_frequency, std::abs(radians));
    if (waves.float32_angles) {
      constants.radians.push_back(static_cast<float>(radians));
    }
    const Real turns = KernelFrequency(waves, frequency) * turns_per_radian;
    const Real rest =
        turns - constants.turns_high.emplace_back(turns.ToDouble());
    const double middle = constants.turns_middle.emplace_back(rest.ToDouble());
    constants.turns_low.push_back((rest - middle).ToDouble());
  }
  if (!SetSlopes(waves, frequencies, kPlanBits, constants)) {
    SetSlopes(waves, waves.frequencies(0, pairs, kFineBits), kFineBits,
              constants);
  }
  constants.axes.assign(waves.pair_axes.begin(), waves.pair_axes.end());

  const auto pad = [&](auto& list) {
    list.resize(constants.stride, list.empty() ? 0 : list.back());
  };
  pad(constants.turns_high);
  pad(constants.turns_middle);
  pad(constants.turns_low);
  pad(constants.slope_high);
  pad(constants.slope_low);
  pad(constants.slope_divisors);
  if (waves.axes() > 1) pad(constants.axes);
  if (waves.float32_angles) {
    pad(constants.radians);
  } else {
    constants.steps = StepCount(constants.stride);
    ComputeWaveSteps(constants);
  }

  WavePlan plan(std::move(waves));
  plan.constants_ = std::move(constants);
  return plan;
}

void WavePlan::FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                         std::byte* out) const {
  FillWaveRange(waves_, constants_, first, count, dtype, out);
  ZeroUnusedChannels(count, dtype, out);
}

void WavePlan::FillAt(absl::Span<const double> coordinates, v1::Dtype dtype,
                      std::byte* out) const {
  FillWavesAt(waves_, constants_, coordinates, dtype, out);
  ZeroUnusedChannels(coordinates.size() / waves_.axes(), dtype, out);
}

int64_t WavePlan::bytes() const {
  // Besides the steps: nine lists, and some for the formulas' own.
  constexpr int64_t kLists = 15;
  return sizeof(WavePlan) + (kLists + 2 * (constants_.steps + 1)) *
                                constants_.stride * sizeof(double);
}

void WavePlan::ZeroUnusedChannels(int64_t rows, v1::Dtype dtype,
                                  std::byte* out) const {
  int used = 0;
  for (const WaveBand& band : waves_.bands) used += band.channels;
  if (used == waves_.width) return;
  const int64_t size = DtypeSize(dtype);
  for (int64_t row = 0; row < rows; ++row) {
    std::memset(out + (row * waves_.width + used) * size, 0,
                (waves_.width - used) * size);
  }
}

}  // namespace posenc
