#include "core/models/scaling.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"

namespace posenc::models {
namespace {

constexpr absl::string_view kOriginal = "original_max_position_embeddings";

std::string UsualName(const Json& encoding, const std::string& name) {
  const Json& usual = Field(Field(encoding["rope"], "renamed"), name);
  return usual.is_null() ? name : usual.get<std::string>();
}

// Reads one block into one spec.
struct ScalingReader {
  double Factor() const { return block["factor"].Real(kFactors); }

  int64_t MaxLength() const {
    return model.Integer(
        encoding.value("max_length", "max_position_embeddings"), kLengths,
        "the length");
  }

  int64_t OriginalLength() const {
    const Key top = model.config()[kOriginal];
    const Key key = rope.contains("original_in_block")
                        ? block[kOriginal]
                        : OneOf({top.OrAssume(Field(rope, "original_length")),
                                 block[kOriginal]});
    const int64_t length = key.Integer({2, kMaxPosition}, MaxLength());
    top.MustAgree(length, "the original length");
    return length;
  }

  // The factor that the two lengths imply, unless the block has its own.
  double FactorOrRatio(int64_t original_length) const {
    return block["factor"].Real(
        kFactors, static_cast<double>(MaxLength()) / original_length);
  }

  void Amplitude() const {
    if (const Key key = block["attention_factor"]; key.present()) {
      spec.set_amplitude(key.Real(kFactors));
    }
  }

  void Default() const {}

  void Linear() const { spec.mutable_linear()->set_factor(Factor()); }

  // Hunyuan's fixed NTK scaling, which it calls dynamic.
  void NtkAlpha() const {
    const double dim = spec.rotary_dim();
    spec.set_base(spec.base() *
                  std::pow(block["alpha"].Real(kFactors), dim / (dim - 2)));
    for (const char* unused :
         {"factor", "beta_fast", "beta_slow", "mscale", "mscale_all_dim"}) {
      block[unused].Skip();
    }
  }

  void Dynamic() const {
    if (spec.rotary_dim() <= 2) {
      model.answer().Refuse(
          "dynamic scaling needs more than 2 rotated channels");
    }
    if (rope.contains("ntk_alpha") && block["alpha"].present()) {
      return NtkAlpha();
    }
    spec.mutable_dynamic()->set_factor(Factor());
    spec.mutable_dynamic()->set_max_length(MaxLength());
  }

  void Llama3() const {
    v1::Llama3Scaling& llama3 = *spec.mutable_llama3();
    llama3.set_factor(Factor());
    llama3.set_original_length(OriginalLength());
    const Key low = block["low_freq_factor"];
    const Key high = block["high_freq_factor"];
    llama3.set_low_freq_factor(low.Real(kFactors));
    llama3.set_high_freq_factor(high.Real(kFactors));
    // Llama 4 Scout gives two equal factors, which leaves no ramp.
    if (llama3.high_freq_factor() < llama3.low_freq_factor()) {
      model.answer().Refuse(high.Stated(), " and ", low.Stated(),
                            ", but the first must not be the smaller");
    } else if (llama3.high_freq_factor() == llama3.low_freq_factor()) {
      llama3.set_high_freq_factor(
          std::nextafter(llama3.low_freq_factor(), INFINITY));
      model.answer().Note(
          "The two frequency factors are equal, so each pair is scaled fully "
          "or not at all. The spec needs a higher high_freq_factor, and has "
          "the next double.");
    }
  }

  void Yarn() const {
    if (spec.base() <= 1) {
      model.answer().Refuse("yarn scaling needs a base above 1, not ",
                            FormatReal(spec.base()));
    }
    v1::YarnScaling& yarn = *spec.mutable_yarn();
    yarn.set_original_length(OriginalLength());
    yarn.set_factor(block["factor"].is_null()
                        ? FactorOrRatio(yarn.original_length())
                        : Factor());
    yarn.set_beta_fast(block["beta_fast"].Real(kFactors, 32));
    yarn.set_beta_slow(block["beta_slow"].Real(kFactors, 1));
    if (rope.contains("block")) {
      block["truncate"].MustAgree(1, "in a layer type's parameters its value");
      yarn.set_truncate(true);
    } else {
      yarn.set_truncate(block["truncate"].Flag(true));
    }
    if (const Key key = block["mscale"]; key.present()) {
      yarn.set_mscale(key.Real({0, 1e9}));
    }
    if (const Key key = block["mscale_all_dim"]; key.present()) {
      yarn.set_mscale_all_dim(key.Real({0, 1e9}));
    }
    // Only the old spelling gets this default.
    if (rope.contains("yarn_amplitude") &&
        absl::EndsWith(block.path(), "rope_scaling")) {
      spec.set_amplitude(rope["yarn_amplitude"].get<double>());
    }
    Amplitude();
  }

  std::vector<double> FactorList(absl::string_view name) const {
    std::vector<double> factors = block[name].Reals(kFactors);
    if (std::ssize(factors) != spec.rotary_dim() / 2) {
      model.answer().Refuse(block[name].path(), " has ", factors.size(),
                            " entries, but ", spec.rotary_dim(),
                            " rotated channels need ", spec.rotary_dim() / 2);
    }
    return factors;
  }

  void Longrope() const {
    v1::LongropeScaling& longrope = *spec.mutable_longrope();
    longrope.set_original_length(OriginalLength());
    longrope.set_factor(FactorOrRatio(longrope.original_length()));
    for (const double factor : FactorList("short_factor")) {
      longrope.add_short_factors(factor);
    }
    for (const double factor : FactorList("long_factor")) {
      longrope.add_long_factors(factor);
    }
    if (!rope.contains("longrope_mscales")) return Amplitude();
    longrope.set_short_amplitude(block["short_mscale"].Real(kFactors));
    longrope.set_long_amplitude(block["long_mscale"].Real(kFactors));
    model.answer().Note(
        "Past the original length the spec takes long_factor, as the config "
        "says. transformers 5.17 keeps short_factor there for this model.");
  }

  void Proportional() const {
    v1::ProportionalScaling& proportional = *spec.mutable_proportional();
    proportional.set_turning_pairs(std::floor(partial * spec.head_dim() / 2));
    proportional.set_factor(block["factor"].Real(kFactors, 1));
  }

  const Model& model;
  const Json& encoding;
  const Json& rope;
  const Key& block;
  double partial;
  v1::RotarySpec& spec;
};

struct ScalingType {
  absl::string_view name;  // The config's `rope_type`.
  void (ScalingReader::*read)() const;
};

// Any other `rope_type` is refused.
constexpr ScalingType kScalingTypes[] = {
    {"default", &ScalingReader::Default},
    {"linear", &ScalingReader::Linear},
    {"dynamic", &ScalingReader::Dynamic},
    {"llama3", &ScalingReader::Llama3},
    {"yarn", &ScalingReader::Yarn},
    {"longrope", &ScalingReader::Longrope},
    {"proportional", &ScalingReader::Proportional},
};

}  // namespace

std::string ReadScalingType(const Model& model, const Json& encoding,
                            const Key& block) {
  const Key old_key = block["type"];
  const Key key = old_key.present() && !block["rope_type"].present()
                      ? old_key
                      : block["rope_type"];
  std::string type = UsualName(encoding, key.Text("default"));
  if (old_key.present() && UsualName(encoding, old_key.Text()) != type) {
    OneOf({key, old_key});
  }

  std::vector<absl::string_view> known;
  const Json& listed = Field(encoding["rope"], "scalings");
  for (const ScalingType& scaling : kScalingTypes) {
    if (listed.is_null() || Lists(listed, scaling.name)) {
      known.push_back(scaling.name);
    }
  }
  if (std::find(known.begin(), known.end(), type) == known.end()) {
    model.answer().Refuse(key.Stated(), ", which is not a known scaling for ",
                          model.type(), " (", absl::StrJoin(known, ", "),
                          "); give the encoding by hand with --spec, which can "
                          "list any frequencies");
  }
  return type;
}

void ReadScaling(const Model& model, const Json& encoding, const Key& block,
                 absl::string_view type, double partial, v1::RotarySpec& spec) {
  const ScalingReader reader = {model, encoding, encoding["rope"],
                                block, partial,  spec};
  for (const ScalingType& scaling : kScalingTypes) {
    if (scaling.name == type) (reader.*scaling.read)();
  }
}

}  // namespace posenc::models
