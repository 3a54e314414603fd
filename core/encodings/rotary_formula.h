// The frequencies and amplitude of a normalized rotary spec. The proto gives
// the formulas; `bits` is as in Waves.

#ifndef POSENC_CORE_ENCODINGS_ROTARY_FORMULA_H_
#define POSENC_CORE_ENCODINGS_ROTARY_FORMULA_H_

#include <vector>

#include "core/numerics/exact/real.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

// For `count` pairs from `first` on, as real numbers.
std::vector<Real> ExactRotaryFrequencies(const v1::RotarySpec& spec, int first,
                                         int count, int bits);

// The same by the steps of COMPATIBILITY_TRANSFORMERS_FLOAT32.
std::vector<Real> Float32RotaryFrequencies(const v1::RotarySpec& spec,
                                           int first, int count, int bits);

Real RotaryAmplitude(const v1::RotarySpec& spec, int bits);

// The coordinate that each of the `pairs` reads. Empty if there are no `axes`.
std::vector<int> PairAxes(const v1::RotaryAxes& axes, int pairs);

// Where YaRN's ramp from unscaled to scaled pairs begins, and its length.
struct YarnRamp {
  Real low;
  Real length;
};
YarnRamp FindYarnRamp(const v1::RotarySpec& spec, int bits);

// Whether the pairs have the frequencies of a one-axis spec, in their order.
inline bool HasUsualFrequencies(const v1::RotarySpec& spec) {
  return spec.axes().split() != v1::AXIS_SPLIT_RESTARTED &&
         spec.axes().split() != v1::AXIS_SPLIT_DEALT;
}

inline bool UsesLongFactors(const v1::LongropeScaling& scaling) {
  return scaling.seq_len() > scaling.original_length();
}

inline double LongropeFactor(const v1::LongropeScaling& scaling, int pair) {
  return UsesLongFactors(scaling) ? scaling.long_factors(pair)
                                  : scaling.short_factors(pair);
}

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_ROTARY_FORMULA_H_
