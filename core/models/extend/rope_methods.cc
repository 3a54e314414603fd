#include "core/models/extend/rope_methods.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/models/catalog.h"

namespace posenc::models {
namespace {

constexpr char kOriginal[] = "original_max_position_embeddings";

// The keys of a block that belong to one scaling or another.
constexpr const char* kScalingKeys[] = {
    "factor",           kOriginal,   "low_freq_factor", "high_freq_factor",
    "beta_fast",        "beta_slow", "mscale",          "mscale_all_dim",
    "attention_factor", "truncate",  "finetuned"};

// The objects that hold a part's scaling: the new spelling, the old, or both.
std::vector<std::string> BlocksOf(const Part& part, const Draft& config) {
  const Json& rope = Field(part.encoding, "rope");
  const std::string old_block = KeyIn(part.path, "rope_scaling");
  std::string block = KeyIn(part.path, "rope_parameters");
  if (config.Get(block).empty()) return {old_block};
  if (rope.contains("block")) block = KeyIn(block, TextField(rope, "block"));
  if (config.Get(old_block).empty()) return {block};
  return {block, old_block};
}

void SetType(const Part& part, const std::string& block,
             const std::string& type, Draft& config) {
  const bool has_old_key = !config.Get(KeyIn(block, "type")).is_null();
  if (has_old_key) config.Set(KeyIn(block, "type"), type);
  if (!has_old_key || !config.Get(KeyIn(block, "rope_type")).is_null() ||
      part.encoding["rope"].contains("drops_type")) {
    config.Set(KeyIn(block, "rope_type"), type);
  }
}

// The keys of `method`, for a block that has no scaling yet.
Json SettingsOf(v1::ExtensionMethod method, const Stretch& stretch) {
  if (method == v1::EXTENSION_METHOD_NTK) return Json::object();
  Json settings = {{"factor", stretch.factor}};
  if (method == v1::EXTENSION_METHOD_YARN ||
      method == v1::EXTENSION_METHOD_LLAMA3) {
    settings[kOriginal] = stretch.original;
  }
  if (method == v1::EXTENSION_METHOD_LLAMA3) {
    settings["low_freq_factor"] = 1.0;
    settings["high_freq_factor"] = 4.0;
  }
  return settings;
}

void SetScaling(v1::ExtensionMethod method, const Part& part,
                const Stretch& stretch, const std::string& block,
                Draft& config) {
  const v1::RotarySpec& spec = part.model.spec().rotary();
  const Json settings = SettingsOf(method, stretch);
  const bool is_ntk = method == v1::EXTENSION_METHOD_NTK;
  // Proportional RoPE has a linear factor of its own.
  const bool keeps_type =
      method == MethodOf(spec) || spec.has_proportional() ||
      (is_ntk && MethodOf(spec) == v1::EXTENSION_METHOD_NONE);
  if (!keeps_type) {
    SetType(part, block, is_ntk ? "default" : MethodName(method), config);
  }
  for (const char* name : kScalingKeys) {
    const std::string key = KeyIn(block, name);
    if (!settings.contains(name)) {
      if (!keeps_type) config.Remove(key);
    } else if (!keeps_type || config.Get(key).is_null() ||
               name == kScalingKeys[0]) {
      config.Set(key, settings[name]);
    }
  }
}

absl::Status RaiseBase(const Part& part, const Stretch& stretch,
                       const std::vector<std::string>& blocks, Draft& config) {
  const v1::RotarySpec& spec = part.model.spec().rotary();
  // Hunyuan states such a factor itself.
  if (const std::string alpha = KeyIn(blocks[0], "alpha");
      config.Get(alpha).is_number()) {
    const double raised = config.Get(alpha).get<double>() * stretch.factor;
    for (const std::string& block : blocks) {
      config.Set(KeyIn(block, "alpha"), raised);
    }
    return absl::OkStatus();
  }
  const double dim = spec.rotary_dim();
  if (dim <= 2) return InvalidArgument("it needs more than 2 rotated channels");
  const double base =
      std::round(spec.base() * std::pow(stretch.factor, dim / (dim - 2)));
  std::vector<std::string> keys;
  keys.reserve(blocks.size() + 1);
  for (const std::string& block : blocks) {
    keys.push_back(KeyIn(block, "rope_theta"));
  }
  if (const std::string name = TextField(part.encoding["rope"], "base_key");
      !name.empty()) {
    keys.push_back(KeyIn(part.path, name));
  }
  const std::string usual =
      config.Get(KeyIn(part.path, "rope_parameters")).empty() ? keys.back()
                                                              : keys.front();
  std::erase_if(
      keys, [&](const std::string& key) { return config.Get(key).is_null(); });
  if (keys.empty()) keys = {usual};
  for (const std::string& key : keys) config.Set(key, base);
  return absl::OkStatus();
}

}  // namespace

std::string MethodName(v1::ExtensionMethod method) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::ExtensionMethod_Name(method), "EXTENSION_METHOD_"));
}

v1::ExtensionMethod MethodOf(const v1::RotarySpec& spec) {
  if (spec.has_linear()) return v1::EXTENSION_METHOD_LINEAR;
  if (spec.has_dynamic()) return v1::EXTENSION_METHOD_DYNAMIC;
  if (spec.has_yarn()) return v1::EXTENSION_METHOD_YARN;
  return spec.has_llama3() ? v1::EXTENSION_METHOD_LLAMA3
                           : v1::EXTENSION_METHOD_NONE;
}

Stretch Stretch::Of(const Part& part, const Draft& config, int64_t length) {
  const v1::RotarySpec& spec = part.model.spec().rotary();
  const int64_t declared = part.model.max_length();
  Stretch stretch = {
      .original = declared, .current = declared, .length = length};
  if (spec.has_yarn()) {
    stretch.original = spec.yarn().original_length();
    stretch.factor = spec.yarn().factor();
  } else if (spec.has_llama3()) {
    stretch.original = spec.llama3().original_length();
    stretch.factor = spec.llama3().factor();
  } else if (spec.has_dynamic()) {
    // Here the declared length is the one at which the scaling begins.
    stretch.current = std::clamp<double>(declared * spec.dynamic().factor(),
                                         declared, kMaxPosition);
  } else if (spec.has_linear() || spec.proportional().factor() > 1) {
    stretch.factor =
        std::max({1.0, spec.linear().factor(), spec.proportional().factor()});
    const Json& stated =
        config.Get(KeyIn(BlocksOf(part, config)[0], kOriginal));
    stretch.original = kLengths.Contains(stated)
                           ? stated.get<double>()
                           : std::ceil(declared / stretch.factor);
  }
  stretch.factor =
      std::max(stretch.factor, static_cast<double>(length) / stretch.original);
  return stretch;
}

absl::Status ApplyMethod(v1::ExtensionMethod method, const Part& part,
                         const Stretch& stretch, Draft& config) {
  if (method == v1::EXTENSION_METHOD_NONE) return absl::OkStatus();
  const Json& rope = Field(part.encoding, "rope");
  if (!rope.is_object()) {
    return InvalidArgument("transformers has no scaling for ", part.type);
  }
  const bool is_ntk = method == v1::EXTENSION_METHOD_NTK;
  const bool is_known = part.model.spec().rotary().has_proportional()
                            ? method == v1::EXTENSION_METHOD_LINEAR
                            : !rope.contains("scalings") ||
                                  Lists(rope["scalings"], MethodName(method));
  if (!is_ntk && !is_known) {
    return InvalidArgument("transformers does not have it for ", part.type);
  }

  // A new block would replace the model's default one, with its base.
  const std::vector<std::string> blocks = BlocksOf(part, config);
  if (config.Get(blocks[0]).empty()) {
    for (const auto& [name, value] : Field(rope, "parameters").items()) {
      config.Set(KeyIn(blocks[0], name), value);
    }
  }
  for (const std::string& block : blocks) {
    SetScaling(method, part, stretch, block, config);
  }
  return is_ntk ? RaiseBase(part, stretch, blocks, config) : absl::OkStatus();
}

}  // namespace posenc::models
