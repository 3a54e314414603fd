// Linear scaling, or position interpolation: every frequency is divided by one
// factor.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

class Linear final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& spec) const override {
    return CheckFactor("factor", spec.linear().factor());
  }

  bool SupportsEveryAxisSplit() const override { return true; }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    return ScaleEachPair(spec, pairs, [&](const Real& frequency, int /*pair*/) {
      return frequency / spec.linear().factor();
    });
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    return ScaleEachPairFloat32(spec, pairs, [&](float power, int /*pair*/) {
      return 1 / power / ToFloat(spec.linear().factor());
    });
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    return absl::StrCat("Linear scaling divides every frequency by ",
                        FormatReal(spec.linear().factor()), ".");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    return absl::StrFormat("linear scaling by %.7g", spec.linear().factor());
  }
};

}  // namespace

const RopeScaling& LinearRope() {
  static const auto* const scaling = new Linear;
  return *scaling;
}

}  // namespace posenc
