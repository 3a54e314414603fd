#include "core/models/warnings.h"

#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace posenc::models {
namespace {

// Meta's models were trained far past their factor times their original length.
// None of them has a factor below this.
constexpr double kSmallestPublishedLlama3Factor = 8;

template <typename Scaling>
std::string WarningFor(const Scaling& scaling,
                       const v1::ResolveModelResponse& model, bool must_cover) {
  const int64_t original = scaling.original_length();
  const int64_t declared = model.max_length();
  const bool is_stated =
      absl::c_any_of(model.keys_read(), [](const v1::ConfigValue& read) {
        return absl::StrContains(read.key(), "original");
      });
  if (!is_stated && original == declared) {
    return absl::StrCat(
        "The scaling has no original length, so the declared length of ",
        declared,
        " stands in for it. If the model was trained at a shorter one, add "
        "that to the "
        "scaling as original_max_position_embeddings.");
  }
  // Configs round their factors.
  if (!must_cover || scaling.factor() * original >= 0.99 * declared) return "";
  return absl::StrCat("The scaling factor of ", FormatReal(scaling.factor()),
                      " stretches the original length of ", original, " to ",
                      static_cast<int64_t>(scaling.factor() * original),
                      ", but the config declares ", declared,
                      ". Unless the model was trained like this, "
                      "raise the factor to ",
                      FormatReal(static_cast<double>(declared) / original),
                      ", or lower the declared length.");
}

std::string WarningFor(const v1::RotarySpec& spec,
                       const v1::ResolveModelResponse& model) {
  if (spec.has_yarn()) return WarningFor(spec.yarn(), model, true);
  if (spec.has_longrope()) return WarningFor(spec.longrope(), model, true);
  if (!spec.has_llama3()) return "";
  return WarningFor(spec.llama3(), model,
                    spec.llama3().factor() < kSmallestPublishedLlama3Factor);
}

}  // namespace

void WarnOfInconsistentScaling(v1::ResolveModelResponse& model) {
  const auto check = [&](const v1::EncodingSpec& spec) {
    const std::string warning = WarningFor(spec.rotary(), model);
    if (!warning.empty() && !absl::c_linear_search(model.warnings(), warning)) {
      model.add_warnings(warning);
    }
  };
  if (model.has_spec()) return check(model.spec());
  for (const v1::LayerGroup& group : model.layers()) check(group.spec());
}

}  // namespace posenc::models
