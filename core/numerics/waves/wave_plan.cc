#include "core/numerics/waves/wave_plan.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/numerics/simd/dispatch.h"
#include "core/numerics/waves/near_tie_plan.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// More steps mean fewer anchors, until their lists outgrow the CPU's cache.
int StepCount(int stride) {
  return std::clamp<int>(2 * kMiB / (2 * sizeof(double) * stride), 8, 32);
}

}  // namespace

absl::StatusOr<WavePlan> WavePlan::Create(Waves waves) {
  const int pairs = waves.pairs();
  const Real turns_per_radian = 0.5 / Real::Pi(kPlanBits);

  WaveConstants constants;
  constants.stride =
      (pairs + kMaxGroup + kMaxLanes - 2) / kMaxLanes * kMaxLanes;
  constants.amplitude = waves.amplitude(kPlanBits).ToOddDouble();
  const std::vector<Real> frequencies = waves.frequencies(0, pairs, kPlanBits);
  PeriodChecker periods;
  for (int pair = 0; pair < pairs; ++pair) {
    const Real& frequency = frequencies[pair];
    const double radians = frequency.ToDouble();
    if (!(std::abs(radians) <= kMaxFrequency)) {
      return InvalidArgument(
          "pair ", pair, " would turn by ", FormatReal(radians),
          " radians per position, and the limit is ", FormatReal(kMaxFrequency),
          "; raise the base or lower the scale");
    }
    constants.largest_frequency =
        std::max(constants.largest_frequency, std::abs(radians));
    if (waves.float32_angles) {
      constants.radians.push_back(static_cast<float>(radians));
    }
    const Real turns = waves.KernelFrequency(frequency) * turns_per_radian;
    POSENC_RETURN_IF_ERROR(periods.Accept(pair, turns));
    const Real rest =
        turns - constants.turns_high.emplace_back(turns.ToDouble());
    const double middle = constants.turns_middle.emplace_back(rest.ToDouble());
    constants.turns_low.push_back((rest - middle).ToDouble());
  }
  PlanNearTies(waves, frequencies, constants);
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
