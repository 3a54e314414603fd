#include "core/encodings/rotary_formula.h"

#include "core/numerics/waves/waves.h"

namespace posenc {
namespace {

Real Base(const v1::RotarySpec& spec, int bits) {
  Real base(spec.base(), bits);
  const v1::DynamicScaling& dynamic = spec.dynamic();
  if (dynamic.seq_len() <= dynamic.max_length()) return base;
  const Real excess = Real(dynamic.seq_len() - dynamic.max_length(), bits) /
                      dynamic.max_length();
  const Real width(spec.rotary_dim(), bits);
  return base * Pow(1 + dynamic.factor() * excess, width / (width - 2));
}

std::vector<Real> Unscaled(const v1::RotarySpec& spec, int first, int count,
                           int bits) {
  const Real base = Base(spec, bits);
  const int pairs = spec.rotary_dim() / 2;
  if (HasUsualFrequencies(spec)) return Ladder(1, base, pairs, first, count);
  const auto& runs = spec.axes().pairs();
  return JoinRuns(runs, first, count, [&](int axis, int from, int rungs) {
    // Every n-th rung from number k on is itself a ladder, which starts there.
    const int top = spec.axes().split() == v1::AXIS_SPLIT_DEALT ? axis : 0;
    return Ladder(Ladder(1, base, pairs, top, 1).front(), base, runs[axis],
                  from, rungs);
  });
}

Real ScaleLlama3(const v1::Llama3Scaling& scaling, const Real& frequency,
                 int bits) {
  const Real turns =
      scaling.original_length() * frequency / (2 * Real::Pi(bits));
  const Real low(scaling.low_freq_factor(), bits);
  const Real kept =
      Clamp((turns - low) / (scaling.high_freq_factor() - low), 0, 1);
  return frequency * (kept + (1 - kept) / scaling.factor());
}

Real YarnAmplitude(const v1::YarnScaling& yarn, int bits) {
  if (yarn.factor() <= 1) return 1;
  const auto magnitude = [&](double weight) {
    return 1 + weight * Log(Real(yarn.factor(), bits)) / 10;
  };
  if (yarn.mscale() == 0 || yarn.mscale_all_dim() == 0) return magnitude(1);
  if (yarn.mscale() == yarn.mscale_all_dim()) return 1;
  return magnitude(yarn.mscale()) / magnitude(yarn.mscale_all_dim());
}

Real LongropeAmplitude(const v1::LongropeScaling& scaling, int bits) {
  if (UsesLongFactors(scaling)) {
    if (scaling.has_long_amplitude()) return scaling.long_amplitude();
  } else if (scaling.has_short_amplitude()) {
    return scaling.short_amplitude();
  }
  if (scaling.factor() <= 1) return 1;
  return Sqrt(1 + Log2(Real(scaling.factor(), bits)) /
                      Log2(Real(scaling.original_length(), bits)));
}

}  // namespace

YarnRamp FindYarnRamp(const v1::RotarySpec& spec, int bits) {
  const v1::YarnScaling& yarn = spec.yarn();
  // The fractional pair that makes `turns` turns over the original length.
  const auto pair_with = [&](double turns) {
    return spec.rotary_dim() *
           Log(yarn.original_length() / (2 * Real::Pi(bits) * turns)) /
           (2 * Log(Real(spec.base(), bits)));
  };
  Real low = pair_with(yarn.beta_fast());
  Real high = pair_with(yarn.beta_slow());
  if (yarn.truncate()) {
    low = Floor(low);
    high = Ceil(high);
  }
  low = Max(low, 0);
  high = Min(high, spec.rotary_dim() - 1);
  return {low, low == high ? Real(1, bits) / 1000 : high - low};
}

std::vector<Real> ExactRotaryFrequencies(const v1::RotarySpec& spec, int first,
                                         int count, int bits) {
  if (spec.has_frequencies()) {
    const auto values = spec.frequencies().values().begin() + first;
    return {values, values + count};
  }
  const YarnRamp ramp =
      spec.has_yarn() ? FindYarnRamp(spec, bits) : YarnRamp{0, 1};
  const auto scale = [&](const Real& frequency, int pair) -> Real {
    switch (spec.scaling_case()) {
      case v1::RotarySpec::kLinear:
        return frequency / spec.linear().factor();
      case v1::RotarySpec::kLlama3:
        return ScaleLlama3(spec.llama3(), frequency, bits);
      case v1::RotarySpec::kYarn: {
        const Real scaled = Clamp((pair - ramp.low) / ramp.length, 0, 1);
        return frequency * (1 - scaled + scaled / spec.yarn().factor());
      }
      case v1::RotarySpec::kLongrope:
        return frequency / LongropeFactor(spec.longrope(), pair);
      case v1::RotarySpec::kProportional:
        if (pair >= spec.proportional().turning_pairs()) return 0;
        return frequency / spec.proportional().factor();
      default:
        return frequency;
    }
  };
  std::vector<Real> frequencies = Unscaled(spec, first, count, bits);
  for (int i = 0; i < count; ++i) {
    frequencies[i] = scale(frequencies[i], first + i);
  }
  return frequencies;
}

Real RotaryAmplitude(const v1::RotarySpec& spec, int bits) {
  if (spec.has_amplitude()) return spec.amplitude();
  if (spec.has_yarn()) return YarnAmplitude(spec.yarn(), bits);
  if (spec.has_longrope()) return LongropeAmplitude(spec.longrope(), bits);
  return 1;
}

std::vector<int> PairAxes(const v1::RotaryAxes& axes, int pairs) {
  std::vector<int> pair_axes;
  const int count = axes.pairs_size();
  if (axes.split() == v1::AXIS_SPLIT_INTERLEAVED) {
    for (int i = 0; i < pairs; ++i) {
      pair_axes.push_back(i < count * axes.pairs(i % count) ? i % count : 0);
    }
    return pair_axes;
  }
  for (int axis = 0; axis < count; ++axis) {
    pair_axes.insert(pair_axes.end(), axes.pairs(axis), axis);
  }
  return pair_axes;
}

}  // namespace posenc
