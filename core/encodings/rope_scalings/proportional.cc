// Proportional scaling, as in Gemma 4: only the fastest pairs are rotated.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

class Proportional final : public RopeScaling {
 public:
  void SetDefaults(v1::RotarySpec& spec) const override {
    spec.mutable_proportional()->set_factor(1);
  }

  absl::Status Check(const v1::RotarySpec& spec) const override {
    const v1::ProportionalScaling& scaling = spec.proportional();
    const int pairs = spec.rotary_dim() / 2;
    if (!scaling.has_turning_pairs()) {
      return InvalidArgument("turning_pairs is not set; use a value from 0 to ",
                             pairs);
    }
    POSENC_RETURN_IF_ERROR(
        CheckInteger("turning_pairs", scaling.turning_pairs(), 0, pairs));
    return CheckFactor("factor", scaling.factor());
  }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    return ScaleEachPair(spec, pairs,
                         [&](const Real& frequency, int pair) -> Real {
                           if (pair >= spec.proportional().turning_pairs()) {
                             return 0;
                           }
                           return frequency / spec.proportional().factor();
                         });
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    return ScaleEachPairFloat32(
        spec, pairs, [&](float power, int pair) -> float {
          if (pair >= spec.proportional().turning_pairs()) return 0;
          return 1 / power / ToFloat(spec.proportional().factor());
        });
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    return absl::StrCat("Scaling is proportional: only the first ",
                        spec.proportional().turning_pairs(), " pairs turn.");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    return absl::StrCat("only ", spec.proportional().turning_pairs(),
                        " turning pairs");
  }

  std::vector<v1::RotarySpec> Fit(
      const ScalingEstimate& estimate, const v1::RotarySpec& unscaled,
      const v1::RotarySpec& /*expected*/) const override {
    if (!estimate.turning_pairs) return {};
    v1::RotarySpec spec = unscaled;
    spec.mutable_proportional()->set_turning_pairs(*estimate.turning_pairs);
    return {spec};
  }
};

}  // namespace

const RopeScaling& ProportionalRope() {
  static const auto* const scaling = new Proportional;
  return *scaling;
}

}  // namespace posenc
