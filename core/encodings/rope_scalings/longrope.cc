// LongRoPE, as in Phi-3. Each pair has a factor of its own, from one list for
// short sequences and from another for long ones.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

bool UsesLongFactors(const v1::LongropeScaling& longrope) {
  return longrope.seq_len() > longrope.original_length();
}

// Sets a `seq_len` that selects the long factors, or the short ones.
void ChooseFactors(bool use_long, v1::LongropeScaling& longrope) {
  longrope.set_seq_len(longrope.original_length() + (use_long ? 1 : 0));
}

double LongropeFactor(const v1::LongropeScaling& longrope, int pair) {
  return UsesLongFactors(longrope) ? longrope.long_factors(pair)
                                   : longrope.short_factors(pair);
}

class Longrope final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& spec) const override {
    const v1::LongropeScaling& longrope = spec.longrope();
    const int pairs = spec.rotary_dim() / 2;
    POSENC_RETURN_IF_ERROR(CheckFactor("factor", longrope.factor()));
    POSENC_RETURN_IF_ERROR(CheckInteger(
        "original_length", longrope.original_length(), 2, kMaxPosition));
    POSENC_RETURN_IF_ERROR(CheckPerPair(
        "short_factors", longrope.short_factors(), pairs, CheckFactor));
    POSENC_RETURN_IF_ERROR(CheckPerPair("long_factors", longrope.long_factors(),
                                        pairs, CheckFactor));
    POSENC_RETURN_IF_ERROR(
        CheckAmplitude("short_amplitude", longrope.short_amplitude()));
    POSENC_RETURN_IF_ERROR(
        CheckAmplitude("long_amplitude", longrope.long_amplitude()));
    return CheckSeqLen(longrope.has_seq_len(), longrope.seq_len());
  }

  void MergeEquivalentLengths(v1::RotarySpec& spec) const override {
    ChooseFactors(UsesLongFactors(spec.longrope()), *spec.mutable_longrope());
  }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    return ScaleEachPair(spec, pairs, [&](const Real& frequency, int pair) {
      return frequency / LongropeFactor(spec.longrope(), pair);
    });
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    return ScaleEachPairFloat32(spec, pairs, [&](float power, int pair) {
      return 1 / (ToFloat(LongropeFactor(spec.longrope(), pair)) * power);
    });
  }

  Real Amplitude(const v1::RotarySpec& spec, int bits) const override {
    const v1::LongropeScaling& longrope = spec.longrope();
    if (UsesLongFactors(longrope)) {
      if (longrope.has_long_amplitude()) return longrope.long_amplitude();
    } else if (longrope.has_short_amplitude()) {
      return longrope.short_amplitude();
    }
    if (longrope.factor() <= 1) return 1;
    return Sqrt(1 + Log2(Real(longrope.factor(), bits)) /
                        Log2(Real(longrope.original_length(), bits)));
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    const v1::LongropeScaling& longrope = spec.longrope();
    return absl::StrCat(
        "LongRoPE extends it by a factor of ", FormatReal(longrope.factor()),
        " from ", longrope.original_length(),
        " positions; a sequence of length ", longrope.seq_len(), " takes the ",
        UsesLongFactors(longrope) ? "long" : "short", " factors.");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    return UsesLongFactors(spec.longrope()) ? "LongRoPE's long factors"
                                            : "LongRoPE's short factors";
  }

  std::vector<v1::RotarySpec> LikelyMistakes(
      const v1::RotarySpec& spec) const override {
    v1::RotarySpec other_list = spec;
    ChooseFactors(!UsesLongFactors(spec.longrope()),
                  *other_list.mutable_longrope());
    return {other_list};
  }
};

}  // namespace

const RopeScaling& LongropeRope() {
  static const auto* const scaling = new Longrope;
  return *scaling;
}

}  // namespace posenc
