// COMPATIBILITY_TRANSFORMERS_FLOAT32. Every operation on floats here is one
// step of the mode's definition, so none may be merged or reordered. Where
// transformers divides a number by a tensor, PyTorch multiplies by the
// reciprocal, and so do we.

#include <algorithm>
#include <numbers>

#include "core/encodings/rotary_formula.h"

namespace posenc {
namespace {

float ToFloat(double value) { return static_cast<float>(value); }

float Base(const v1::RotarySpec& spec) {
  const v1::DynamicScaling& dynamic = spec.dynamic();
  if (dynamic.seq_len() <= dynamic.max_length()) return ToFloat(spec.base());
  const float growth = ToFloat(dynamic.factor()) * ToFloat(dynamic.seq_len()) /
                           ToFloat(dynamic.max_length()) -
                       ToFloat(dynamic.factor() - 1);
  return ToFloat(spec.base()) *
         PowFloat32(growth, spec.rotary_dim() / (spec.rotary_dim() - 2.0));
}

float Exponent(const v1::RotarySpec& spec, int pair) {
  const float pairs = ToFloat(spec.rotary_dim()) / 2;
  if (HasUsualFrequencies(spec)) return ToFloat(pair) / pairs;
  const auto& runs = spec.axes().pairs();
  int axis = 0;
  while (pair >= runs[axis]) pair -= runs[axis++];
  return spec.axes().split() == v1::AXIS_SPLIT_DEALT
             ? ToFloat(pair * runs.size() + axis) / pairs
             : ToFloat(pair) / ToFloat(runs[axis]);
}

float ScaleLlama3(const v1::Llama3Scaling& scaling, float frequency) {
  const double length = scaling.original_length();
  const double low = scaling.low_freq_factor();
  const double high = scaling.high_freq_factor();
  const float factor = ToFloat(scaling.factor());
  const float wavelength = 1 / frequency * ToFloat(2 * std::numbers::pi);
  if (wavelength > ToFloat(length / low)) return frequency / factor;
  if (wavelength < ToFloat(length / high)) return frequency;
  const float kept =
      (1 / wavelength * ToFloat(length) - ToFloat(low)) / ToFloat(high - low);
  return (1 - kept) * frequency / factor + kept * frequency;
}

float ScaleYarn(const v1::YarnScaling& yarn, const YarnRamp& ramp, int pair,
                float power) {
  const float along = (ToFloat(pair) - ToFloat(ramp.low.ToOddDouble())) /
                      ToFloat(ramp.length.ToOddDouble());
  const float kept = 1 - std::clamp(along, 0.0F, 1.0F);
  return 1 / (ToFloat(yarn.factor()) * power) * (1 - kept) + 1 / power * kept;
}

}  // namespace

std::vector<Real> Float32RotaryFrequencies(const v1::RotarySpec& spec,
                                           int first, int count, int bits) {
  const float base = Base(spec);
  const YarnRamp ramp =
      spec.has_yarn() ? FindYarnRamp(spec, bits) : YarnRamp{0, 1};
  const auto frequency = [&](int pair) -> float {
    if (spec.has_frequencies()) return ToFloat(spec.frequencies().values(pair));
    const float power = PowFloat32(base, Exponent(spec, pair));
    switch (spec.scaling_case()) {
      case v1::RotarySpec::kLinear:
        return 1 / power / ToFloat(spec.linear().factor());
      case v1::RotarySpec::kLlama3:
        return ScaleLlama3(spec.llama3(), 1 / power);
      case v1::RotarySpec::kYarn:
        return ScaleYarn(spec.yarn(), ramp, pair, power);
      case v1::RotarySpec::kLongrope:
        return 1 / (ToFloat(LongropeFactor(spec.longrope(), pair)) * power);
      case v1::RotarySpec::kProportional:
        if (pair >= spec.proportional().turning_pairs()) return 0;
        return 1 / power / ToFloat(spec.proportional().factor());
      default:
        return 1 / power;
    }
  };
  std::vector<Real> frequencies;
  frequencies.reserve(count);
  for (int pair = first; pair < first + count; ++pair) {
    frequencies.emplace_back(frequency(pair));
  }
  return frequencies;
}

}  // namespace posenc
