#include "core/numerics/simd/dispatch.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/numerics/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/simd/dispatch.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

namespace posenc::HWY_NAMESPACE {

int64_t CompiledTarget() { return HWY_TARGET; }

}  // namespace posenc::HWY_NAMESPACE

#if HWY_ONCE
namespace posenc {
namespace {

HWY_EXPORT(CompiledTarget);

std::string TargetName(int64_t target) {
  if (target == HWY_AVX3) return "AVX-512";
  if (target == HWY_AVX2) return "AVX2";
  if (target == HWY_SSE4) return "SSE4";
  if (target == HWY_NEON) return "NEON";
  return "portable";
}

// Asks once, because forcing a target hides the others.
const std::vector<int64_t>& Targets() {
  static const auto* const targets = [] {
    auto* found = new std::vector<int64_t>(hwy::SupportedAndGeneratedTargets());
    if (found->empty() || found->back() != HWY_SCALAR) {
      found->push_back(HWY_SCALAR);
    }
    return found;
  }();
  return *targets;
}

}  // namespace

std::string ActiveSimdTarget() {
  return TargetName(HWY_DYNAMIC_DISPATCH(CompiledTarget)());
}

std::vector<std::string> AvailableSimdTargets() {
  std::vector<std::string> names;
  for (const int64_t target : Targets()) names.push_back(TargetName(target));
  return names;
}

absl::Status ForceSimdTarget(absl::string_view name) {
  for (const int64_t target : Targets()) {
    if (absl::EqualsIgnoreCase(name, TargetName(target))) {
      hwy::SetSupportedTargetsForTest(target);
      return absl::OkStatus();
    }
  }
  return InvalidArgument("this CPU cannot run ", Quote(name), "; choose from ",
                         absl::StrJoin(AvailableSimdTargets(), ", "));
}

}  // namespace posenc
#endif  // HWY_ONCE
