// RoPE's frequencies before any scaling, which most scalings start from.

#ifndef POSENC_CORE_ENCODINGS_ROPE_SCALINGS_UNSCALED_H_
#define POSENC_CORE_ENCODINGS_ROPE_SCALINGS_UNSCALED_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/numerics/exact/real.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

// `count` pairs from `first` on, to be computed with `bits` of precision.
struct PairRange {
  int first = 0;
  int count = 0;
  int bits = 0;
};

// Whether the pairs have the frequencies of a one-axis spec, in the same order.
inline bool HasUsualFrequencies(const v1::RotarySpec& spec) {
  return spec.axes().split() != v1::AXIS_SPLIT_RESTARTED &&
         spec.axes().split() != v1::AXIS_SPLIT_DEALT;
}

// Pair i has base^(-2i / rotary_dim), unless the axis split says otherwise.
// `base` replaces the spec's.
std::vector<Real> UnscaledFrequencies(const v1::RotarySpec& spec,
                                      const Real& base, PairRange pairs);

// Applies `scale` to the unscaled frequency of each pair.
std::vector<Real> ScaleEachPair(
    const v1::RotarySpec& spec, PairRange pairs,
    absl::FunctionRef<Real(const Real& frequency, int pair)> scale);

// The same in float32. `power` is base^(2i / rotary_dim), which is 1 over the
// unscaled frequency: transformers applies some factors before that division.
std::vector<float> ScaleEachPairFloat32(
    const v1::RotarySpec& spec, PairRange pairs,
    absl::FunctionRef<float(float power, int pair)> scale);

inline float ToFloat(double value) { return static_cast<float>(value); }

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_ROPE_SCALINGS_UNSCALED_H_
