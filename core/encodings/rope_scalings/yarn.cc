// YaRN. Fast pairs are kept, slow pairs are divided by the factor, and those
// between are blended by their index. The amplitude grows with the factor.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

// The pairs over which the blend goes from unscaled to fully scaled.
struct YarnRamp {
  Real low;
  Real length;
};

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

class Yarn final : public RopeScaling {
 public:
  void SetDefaults(v1::RotarySpec& spec) const override {
    v1::YarnScaling& yarn = *spec.mutable_yarn();
    yarn.set_beta_fast(32);
    yarn.set_beta_slow(1);
    yarn.set_truncate(true);
  }

  absl::Status Check(const v1::RotarySpec& spec) const override {
    const v1::YarnScaling& yarn = spec.yarn();
    POSENC_RETURN_IF_ERROR(CheckFactor("factor", yarn.factor()));
    POSENC_RETURN_IF_ERROR(
        CheckLength("original_length", yarn.original_length()));
    POSENC_RETURN_IF_ERROR(CheckFactor("beta_fast", yarn.beta_fast()));
    POSENC_RETURN_IF_ERROR(CheckFactor("beta_slow", yarn.beta_slow()));
    POSENC_RETURN_IF_ERROR(CheckReal("mscale", yarn.mscale(), 0, 1e9));
    return CheckReal("mscale_all_dim", yarn.mscale_all_dim(), 0, 1e9);
  }

  absl::Status CheckBase(double base) const override {
    if (base > 1) return absl::OkStatus();
    return InvalidArgument("base is ", FormatReal(base),
                           "; with yarn, use one above 1");
  }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    const YarnRamp ramp = FindYarnRamp(spec, pairs.bits);
    return ScaleEachPair(spec, pairs, [&](const Real& frequency, int pair) {
      const Real scaled = Clamp((pair - ramp.low) / ramp.length, 0, 1);
      return frequency * (1 - scaled + scaled / spec.yarn().factor());
    });
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    const YarnRamp ramp = FindYarnRamp(spec, pairs.bits);
    const float low = ToFloat(ramp.low.ToOddDouble());
    const float length = ToFloat(ramp.length.ToOddDouble());
    const float factor = ToFloat(spec.yarn().factor());
    return ScaleEachPairFloat32(spec, pairs, [&](float power, int pair) {
      const float kept =
          1 - std::clamp((ToFloat(pair) - low) / length, 0.0F, 1.0F);
      return 1 / (factor * power) * (1 - kept) + 1 / power * kept;
    });
  }

  Real Amplitude(const v1::RotarySpec& spec, int bits) const override {
    const v1::YarnScaling& yarn = spec.yarn();
    if (yarn.factor() <= 1) return 1;
    const auto magnitude = [&](double weight) {
      return 1 + weight * Log(Real(yarn.factor(), bits)) / 10;
    };
    if (yarn.mscale() == 0 || yarn.mscale_all_dim() == 0) return magnitude(1);
    if (yarn.mscale() == yarn.mscale_all_dim()) return 1;
    return magnitude(yarn.mscale()) / magnitude(yarn.mscale_all_dim());
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    return absl::StrCat("YaRN extends it by a factor of ",
                        FormatReal(spec.yarn().factor()), " from ",
                        spec.yarn().original_length(), " positions.");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    const v1::YarnScaling& yarn = spec.yarn();
    return absl::StrFormat("YaRN by %.7g from %d positions%s", yarn.factor(),
                           yarn.original_length(),
                           yarn.truncate() ? "" : " without truncation");
  }

  std::optional<ContextExtension> Extension(
      const v1::RotarySpec& spec) const override {
    return ContextExtension{spec.yarn().factor(),
                            spec.yarn().original_length()};
  }

  std::vector<v1::RotarySpec> Fit(
      const ScalingEstimate& estimate, const v1::RotarySpec& unscaled,
      const v1::RotarySpec& expected) const override {
    if (!estimate.extension) return {};
    v1::RotarySpec truncated = unscaled;
    v1::YarnScaling& yarn = *truncated.mutable_yarn() = expected.yarn();
    yarn.set_factor(estimate.extension->factor);
    yarn.set_original_length(estimate.extension->original_length);
    yarn.set_truncate(true);
    v1::RotarySpec untruncated = truncated;
    untruncated.mutable_yarn()->set_truncate(false);
    return {truncated, untruncated};
  }
};

}  // namespace

const RopeScaling& YarnRope() {
  static const auto* const scaling = new Yarn;
  return *scaling;
}

}  // namespace posenc
