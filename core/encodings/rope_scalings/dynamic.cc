// Dynamic NTK scaling: the base grows once the sequence is longer than
// `max_length`.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/rope_scalings/checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

Real DynamicBase(const v1::RotarySpec& spec, int bits) {
  Real base(spec.base(), bits);
  const v1::DynamicScaling& dynamic = spec.dynamic();
  if (dynamic.seq_len() <= dynamic.max_length()) return base;
  const Real excess = Real(dynamic.seq_len() - dynamic.max_length(), bits) /
                      dynamic.max_length();
  const Real width(spec.rotary_dim(), bits);
  return base * Pow(1 + dynamic.factor() * excess, width / (width - 2));
}

float Float32DynamicBase(const v1::RotarySpec& spec) {
  const v1::DynamicScaling& dynamic = spec.dynamic();
  if (dynamic.seq_len() <= dynamic.max_length()) return ToFloat(spec.base());
  const float growth = ToFloat(dynamic.factor()) * ToFloat(dynamic.seq_len()) /
                           ToFloat(dynamic.max_length()) -
                       ToFloat(dynamic.factor() - 1);
  return ToFloat(spec.base()) *
         PowFloat32(growth, spec.rotary_dim() / (spec.rotary_dim() - 2.0));
}

class Dynamic final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& spec) const override {
    const v1::DynamicScaling& dynamic = spec.dynamic();
    POSENC_RETURN_IF_ERROR(CheckFactor("factor", dynamic.factor()));
    POSENC_RETURN_IF_ERROR(CheckLength("max_length", dynamic.max_length()));
    if (spec.rotary_dim() == 2) {
      return InvalidArgument(
          "factor has no meaning at a rotary_dim of 2; rotate 4 channels or "
          "more");
    }
    return CheckSeqLen(dynamic.has_seq_len(), dynamic.seq_len());
  }

  void MergeEquivalentLengths(v1::RotarySpec& spec) const override {
    v1::DynamicScaling& dynamic = *spec.mutable_dynamic();
    dynamic.set_seq_len(std::max(dynamic.seq_len(), dynamic.max_length()));
  }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    return UnscaledFrequencies(spec, DynamicBase(spec, pairs.bits), pairs);
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    v1::RotarySpec rebased = spec;
    rebased.set_base(Float32DynamicBase(spec));
    return ScaleEachPairFloat32(
        rebased, pairs, [](float power, int /*pair*/) { return 1 / power; });
  }

  std::string Summary(const v1::RotarySpec& spec) const override {
    const v1::DynamicScaling& dynamic = spec.dynamic();
    return absl::StrCat("Dynamic scaling by ", FormatReal(dynamic.factor()),
                        " raises the base for sequences longer than ",
                        dynamic.max_length(), "; this one has the length ",
                        dynamic.seq_len(), ".");
  }

  std::string Label(const v1::RotarySpec& spec) const override {
    return absl::StrCat("dynamic scaling for ", spec.dynamic().seq_len(),
                        " positions");
  }
};

}  // namespace

const RopeScaling& DynamicRope() {
  static const auto* const scaling = new Dynamic;
  return *scaling;
}

}  // namespace posenc
