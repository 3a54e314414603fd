// Explicit frequencies, such as a dump of a model's `inv_freq`.

#include <algorithm>
#include <string>
#include <vector>

#include "core/encodings/field_checks.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

class Explicit final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& spec) const override {
    return CheckPerPair("values", spec.frequencies().values(),
                        spec.rotary_dim() / 2, CheckFinite);
  }

  bool SupportsEveryAxisSplit() const override { return true; }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    const auto first = spec.frequencies().values().begin() + pairs.first;
    return {first, first + pairs.count};
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    const auto first = spec.frequencies().values().begin() + pairs.first;
    std::vector<float> frequencies(pairs.count);
    std::transform(first, first + pairs.count, frequencies.begin(), ToFloat);
    return frequencies;
  }

  std::string Summary(const v1::RotarySpec& /*spec*/) const override {
    return "";
  }

  std::string Label(const v1::RotarySpec& /*spec*/) const override {
    return "the listed values";
  }
};

}  // namespace

const RopeScaling& ExplicitRope() {
  static const auto* const scaling = new Explicit;
  return *scaling;
}

}  // namespace posenc
