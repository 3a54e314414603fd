#include "core/models/extend/server_flags.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/models/catalog.h"
#include "core/models/extend/rope_methods.h"

namespace posenc::models {
namespace {

// Whether a few settings, for all layers alike, say all of the new RoPE.
bool IsPlain(const Part& part, const v1::RotarySpec& spec) {
  const v1::YarnScaling& yarn = spec.yarn();
  return part.path.empty() && part.encoding.contains("rope") &&
         !part.encoding["rope"].contains("block") && !spec.has_axes() &&
         !spec.has_amplitude() && !spec.has_proportional() &&
         (!spec.has_yarn() ||
          (yarn.beta_fast() == 32 && yarn.beta_slow() == 1 && yarn.truncate() &&
           yarn.mscale() == 0 && yarn.mscale_all_dim() == 0));
}

double FactorOf(const v1::RotarySpec& spec) {
  return spec.linear().factor() + spec.dynamic().factor() +
         spec.yarn().factor() + spec.llama3().factor();
}

std::string VllmOverrides(const v1::RotarySpec& spec,
                          const v1::PlanExtensionResponse& plan) {
  Json rope = {{"rope_type", "default"}, {"rope_theta", spec.base()}};
  if (MethodOf(spec) != v1::EXTENSION_METHOD_NONE) {
    rope["rope_type"] = MethodName(MethodOf(spec));
    rope["factor"] = FactorOf(spec);
  }
  if (spec.has_yarn() || spec.has_llama3()) {
    rope["original_max_position_embeddings"] = plan.original_length();
  }
  if (spec.has_llama3()) {
    rope["low_freq_factor"] = spec.llama3().low_freq_factor();
    rope["high_freq_factor"] = spec.llama3().high_freq_factor();
  }
  if (spec.rotary_dim() != spec.head_dim()) {
    rope["partial_rotary_factor"] =
        static_cast<double>(spec.rotary_dim()) / spec.head_dim();
  }
  const int64_t length =
      spec.has_dynamic() ? plan.original_length() : plan.length();
  return Json{{"max_position_embeddings", length}, {"rope_parameters", rope}}
      .dump();
}

// Empty if it has no flags for this scaling.
std::string LlamaCppFlags(const v1::RotarySpec& before,
                          const v1::RotarySpec& spec) {
  // A GGUF file holds Llama 3's scaling in a tensor, which no flag changes.
  if (before.has_llama3() || spec.has_llama3()) return "";
  const std::string scale = " --rope-scale " + FormatReal(FactorOf(spec));
  if (spec.has_linear()) return " --rope-scaling linear" + scale;
  if (spec.has_yarn()) {
    return absl::StrCat(" --rope-scaling yarn", scale, " --yarn-orig-ctx ",
                        spec.yarn().original_length());
  }
  return " --rope-scaling none --rope-freq-base " + FormatReal(spec.base());
}

}  // namespace

void SetServerFlags(const Part& part, const v1::RotarySpec& spec,
                    v1::PlanExtensionResponse& plan) {
  const bool is_plain = IsPlain(part, spec);
  const std::string vllm_length =
      absl::StrCat("--max-model-len ", plan.length());
  plan.set_vllm(is_plain
                    ? absl::StrCat("--hf-overrides '",
                                   VllmOverrides(spec, plan), "' ", vllm_length)
                    : "serve the new folder with " + vllm_length);
  const std::string context = absl::StrCat("--ctx-size ", plan.length());
  const std::string flags =
      is_plain ? LlamaCppFlags(part.model.spec().rotary(), spec) : "";
  if (spec.has_dynamic()) {
    plan.set_llama_cpp("it has no dynamic scaling; choose another method");
  } else {
    plan.set_llama_cpp(
        flags.empty()
            ? "convert the new folder to GGUF, and run it with " + context
            : context + flags);
  }
}

}  // namespace posenc::models
