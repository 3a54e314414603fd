// The scaling of Llama 3.1 and later. Fast pairs are kept, slow pairs are
// divided by the factor, and those between are blended by their wavelength.

#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

class Llama3 final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& spec) const override {
    const v1::Llama3Scaling& llama3 = spec.llama3();
    POSENC_RETURN_IF_ERROR(CheckFactor("factor", llama3.factor()));
    POSENC_RETURN_IF_ERROR(
        CheckLength("original_length", llama3.original_length()));
    POSENC_RETURN_IF_ERROR(
        CheckFactor("low_freq_factor", llama3.low_freq_factor()));
    POSENC_RETURN_IF_ERROR(
        CheckFactor("high_freq_factor", llama3.high_freq_factor()));
    if (llama3.high_freq_factor() > llama3.low_freq_factor()) {
      return absl::OkStatus();
    }
    return InvalidArgument("high_freq_factor is ",
                           FormatReal(llama3.high_freq_factor()),
                           "; use one above low_freq_factor, which is ",
                           FormatReal(llama3.low_freq_factor()));
  }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    const v1::Llama3Scaling& llama3 = spec.llama3();
    const Real low(llama3.low_freq_factor(), pairs.bits);
    return ScaleEachPair(spec, pairs, [&](const Real& frequency, int /*pair*/) {
      const Real turns =
          llama3.original_length() * frequency / (2 * Real::Pi(pairs.bits));
      const Real kept =
          Clamp((turns - low) / (llama3.high_freq_factor() - low), 0, 1);
      return frequency * (kept + (1 - kept) / llama3.factor());
    });
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    const double length = spec.llama3().original_length();
    const double low = spec.llama3().low_freq_factor();
    const double high = spec.llama3().high_freq_factor();
    const float factor = ToFloat(spec.llama3().factor());
    return ScaleEachPairFloat32(spec, pairs, [&](float power, int /*pair*/) {
      const float frequency = 1 / power;
      const float wavelength = 1 / frequency * ToFloat(2 * std::numbers::pi);
      if (wavelength > ToFloat(length / low)) return frequency / factor;
      if (wavelength < ToFloat(length / high)) return frequency;
      const float kept = (1 / wavelength * ToFloat(length) - ToFloat(low)) /
                         ToFloat(high - low);
      return (1 - kept) * frequency / factor + kept * frequency;
    });
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    return absl::StrCat("Llama 3's scaling extends it by a factor of ",
                        FormatReal(spec.llama3().factor()), " from ",
                        spec.llama3().original_length(), " positions.");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    return absl::StrFormat("Llama 3's scaling by %.7g from %d positions",
                           spec.llama3().factor(),
                           spec.llama3().original_length());
  }

  std::optional<ContextExtension> Extension(
      const v1::RotarySpec& spec) const override {
    return ContextExtension{spec.llama3().factor(),
                            spec.llama3().original_length()};
  }

  std::vector<v1::RotarySpec> Fit(
      const ScalingEstimate& estimate, const v1::RotarySpec& unscaled,
      const v1::RotarySpec& expected) const override {
    if (!estimate.extension) return {};
    v1::RotarySpec spec = unscaled;
    v1::Llama3Scaling& llama3 = *spec.mutable_llama3();
    // These are the values of Llama 3.1.
    llama3.set_low_freq_factor(1);
    llama3.set_high_freq_factor(4);
    llama3.MergeFrom(expected.llama3());
    llama3.set_factor(estimate.extension->factor);
    llama3.set_original_length(estimate.extension->original_length);
    return {spec};
  }
};

}  // namespace

const RopeScaling& Llama3Rope() {
  static const auto* const scaling = new Llama3;
  return *scaling;
}

}  // namespace posenc
