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

// More steps mean fewer anchors, until their lists outgrow the CPU's cache.
int StepCount(int stride) {
  return std::clamp<int>(2 * kMiB / (2 * sizeof(double) * stride), 8, 32);
}

double SlopeLimit(const Real& amplitude, const Real& frequency) {
  constexpr double kAboveEverySlope = 0x1p200;
  static_assert(kMaxAmplitude * kMaxFrequency < kAboveEverySlope);
  if (!amplitude.exact() || !frequency.exact()) return kAboveEverySlope;
  const Real slope = Abs(amplitude * frequency);
  const bool fits = slope.exact() && slope.SignificantBits() <= 26;
  return fits ? slope.ToDouble() : kAboveEverySlope;
}

}  // namespace

absl::StatusOr<WavePlan> WavePlan::Create(Waves waves) {
  const int pairs = waves.pairs();
  const Real amplitude = waves.amplitude(kPlanBits);
  const Real turns_per_radian = 0.5 / Real::Pi(kPlanBits);

  WaveConstants constants;
  constants.stride = (pairs + 2 * kMaxLanes - 2) / kMaxLanes * kMaxLanes;
  constants.amplitude = amplitude.ToOddDouble();
  constants.peak_low =
      (Abs(amplitude) - std::abs(constants.amplitude)).ToDouble();
  const Real turn_slope = Abs(amplitude) / turns_per_radian;
  constants.turn_slope = {turn_slope.ToDouble(),
                          (turn_slope - turn_slope.ToDouble()).ToDouble()};
  for (Real& frequency : waves.frequencies(0, pairs, kPlanBits)) {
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
      frequency = 1;
    }
    frequency = AtLeastTiny(std::move(frequency));
    constants.slope_limits.push_back(SlopeLimit(amplitude, frequency));
    const Real turns = frequency * turns_per_radian;
    const Real rest =
        turns - constants.turns_high.emplace_back(turns.ToDouble());
    const double middle = constants.turns_middle.emplace_back(rest.ToDouble());
    constants.turns_low.push_back((rest - middle).ToDouble());
  }
  constants.axes.assign(waves.pair_axes.begin(), waves.pair_axes.end());

  const auto pad = [&](auto& list) {
    list.resize(constants.stride, list.empty() ? 0 : list.back());
  };
  pad(constants.turns_high);
  pad(constants.turns_middle);
  pad(constants.turns_low);
  pad(constants.slope_limits);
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
  // Besides the steps: six lists, and as much again for the formulas' own.
  constexpr int64_t kLists = 12;
  return sizeof(WavePlan) +
         (kLists + 2 * constants_.steps) * constants_.stride * sizeof(double);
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
