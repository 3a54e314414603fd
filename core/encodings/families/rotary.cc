#include "core/encodings/families/rotary.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/encodings/families/wave_encoding.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/rotary_formula.h"

namespace posenc {
namespace {

absl::Status CheckFactor(absl::string_view field, double value) {
  return CheckReal(field, value, 1e-9, 1e9);
}

absl::Status CheckLength(absl::string_view field, int64_t value) {
  return CheckInteger(field, value, 1, kMaxPosition);
}

// Checks a list that has one value for each pair.
absl::Status CheckList(absl::string_view field, absl::Span<const double> values,
                       size_t pairs,
                       absl::Status (*check)(absl::string_view, double)) {
  if (values.size() != pairs) {
    return InvalidArgument(field, " has ", values.size(),
                           " entries; give one for each of the ", pairs,
                           " pairs");
  }
  for (size_t i = 0; i < pairs; ++i) {
    if (check(field, values[i]).ok()) continue;
    return check(absl::StrCat(field, "[", i, "]"), values[i]);
  }
  return absl::OkStatus();
}

template <typename Scaling>
absl::Status CheckSeqLen(const Scaling& scaling) {
  if (scaling.has_seq_len()) return CheckLength("seq_len", scaling.seq_len());
  return InvalidArgument(
      "seq_len is not set, and every row depends on it; set it to the largest "
      "position + 1");
}

absl::Status CheckDynamic(const v1::DynamicScaling& dynamic, int pairs) {
  POSENC_RETURN_IF_ERROR(CheckFactor("factor", dynamic.factor()));
  POSENC_RETURN_IF_ERROR(CheckLength("max_length", dynamic.max_length()));
  if (pairs == 1) {
    return InvalidArgument(
        "factor has no meaning at a rotary_dim of 2; rotate 4 channels or "
        "more");
  }
  return CheckSeqLen(dynamic);
}

absl::Status CheckLlama3(const v1::Llama3Scaling& llama3) {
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

absl::Status CheckYarn(const v1::YarnScaling& yarn) {
  POSENC_RETURN_IF_ERROR(CheckFactor("factor", yarn.factor()));
  POSENC_RETURN_IF_ERROR(
      CheckLength("original_length", yarn.original_length()));
  POSENC_RETURN_IF_ERROR(CheckFactor("beta_fast", yarn.beta_fast()));
  POSENC_RETURN_IF_ERROR(CheckFactor("beta_slow", yarn.beta_slow()));
  POSENC_RETURN_IF_ERROR(CheckReal("mscale", yarn.mscale(), 0, 1e9));
  return CheckReal("mscale_all_dim", yarn.mscale_all_dim(), 0, 1e9);
}

absl::Status CheckLongrope(const v1::LongropeScaling& longrope, int pairs) {
  POSENC_RETURN_IF_ERROR(CheckFactor("factor", longrope.factor()));
  POSENC_RETURN_IF_ERROR(CheckInteger(
      "original_length", longrope.original_length(), 2, kMaxPosition));
  POSENC_RETURN_IF_ERROR(
      CheckList("short_factors", longrope.short_factors(), pairs, CheckFactor));
  POSENC_RETURN_IF_ERROR(
      CheckList("long_factors", longrope.long_factors(), pairs, CheckFactor));
  POSENC_RETURN_IF_ERROR(
      CheckAmplitude("short_amplitude", longrope.short_amplitude()));
  POSENC_RETURN_IF_ERROR(
      CheckAmplitude("long_amplitude", longrope.long_amplitude()));
  return CheckSeqLen(longrope);
}

absl::Status CheckProportional(const v1::ProportionalScaling& scaling,
                               int pairs) {
  if (!scaling.has_turning_pairs()) {
    return InvalidArgument("turning_pairs is not set; use a value from 0 to ",
                           pairs);
  }
  POSENC_RETURN_IF_ERROR(
      CheckInteger("turning_pairs", scaling.turning_pairs(), 0, pairs));
  return CheckFactor("factor", scaling.factor());
}

absl::Status CheckScaling(const v1::RotarySpec& spec) {
  const int pairs = spec.rotary_dim() / 2;
  switch (spec.scaling_case()) {
    case v1::RotarySpec::kLinear:
      return CheckFactor("linear.factor", spec.linear().factor());
    case v1::RotarySpec::kDynamic:
      return WithPrefix("dynamic.", CheckDynamic(spec.dynamic(), pairs));
    case v1::RotarySpec::kLlama3:
      return WithPrefix("llama3.", CheckLlama3(spec.llama3()));
    case v1::RotarySpec::kYarn:
      if (spec.base() <= 1) {
        return InvalidArgument("base is ", FormatReal(spec.base()),
                               "; with yarn, use one above 1");
      }
      return WithPrefix("yarn.", CheckYarn(spec.yarn()));
    case v1::RotarySpec::kLongrope:
      return WithPrefix("longrope.", CheckLongrope(spec.longrope(), pairs));
    case v1::RotarySpec::kProportional:
      return WithPrefix("proportional.",
                        CheckProportional(spec.proportional(), pairs));
    case v1::RotarySpec::kFrequencies:
      return CheckList("frequencies.values", spec.frequencies().values(), pairs,
                       CheckFinite);
    case v1::RotarySpec::SCALING_NOT_SET:
      break;
  }
  return absl::OkStatus();
}

absl::Status CheckAxes(const v1::RotarySpec& spec) {
  const v1::RotaryAxes& axes = spec.axes();
  const int pairs = spec.rotary_dim() / 2;
  if (axes.split() == v1::AXIS_SPLIT_UNSPECIFIED) {
    return InvalidArgument("split is not set; choose how the axes share pairs");
  }
  if (axes.pairs_size() < 2 || axes.pairs_size() > kMaxAxes) {
    return InvalidArgument("pairs has ", axes.pairs_size(),
                           " entries; give from 2 to ", kMaxAxes);
  }
  int total = 0;
  for (const int run : axes.pairs()) {
    POSENC_RETURN_IF_ERROR(CheckInteger("pairs: an entry", run, 0, kMaxWidth));
    total += run;
  }
  const std::string list = absl::StrJoin(axes.pairs(), ", ");
  if (axes.split() != v1::AXIS_SPLIT_INTERLEAVED && total != pairs) {
    return InvalidArgument("pairs is [", list, "]; make it add up to ", pairs,
                           ", which is rotary_dim / 2");
  }
  if (axes.split() == v1::AXIS_SPLIT_DEALT &&
      std::count(axes.pairs().begin(), axes.pairs().end(), axes.pairs(0)) !=
          axes.pairs_size()) {
    return InvalidArgument("pairs is [", list, "]; dealt runs must be equal");
  }
  if (!HasUsualFrequencies(spec) && !spec.has_linear() &&
      !spec.has_frequencies() &&
      spec.scaling_case() != v1::RotarySpec::SCALING_NOT_SET) {
    return InvalidArgument("split is ", v1::AxisSplit_Name(axes.split()),
                           "; scale it with linear or frequencies only");
  }
  return absl::OkStatus();
}

absl::Status CheckCompatibility(const v1::RotarySpec& spec) {
  if (spec.compatibility() == v1::COMPATIBILITY_EXACT) return absl::OkStatus();
  if (spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32) {
    // Keeps every power of the base a normal float32.
    return CheckReal("base", spec.base(), 1e-9, 1e30);
  }
  return InvalidArgument("compatibility is ",
                         v1::Compatibility_Name(spec.compatibility()),
                         "; for rotary, use exact or transformers' float32");
}

std::string ScalingInWords(const v1::RotarySpec& spec) {
  const auto stretched = [](absl::string_view name, const auto& scaling) {
    return absl::StrCat(" ", name, " extends it by a factor of ",
                        FormatReal(scaling.factor()), " from ",
                        scaling.original_length(), " positions");
  };
  switch (spec.scaling_case()) {
    case v1::RotarySpec::kLinear:
      return absl::StrCat(" Linear scaling divides every frequency by ",
                          FormatReal(spec.linear().factor()), ".");
    case v1::RotarySpec::kDynamic:
      return absl::StrCat(
          " Dynamic scaling by ", FormatReal(spec.dynamic().factor()),
          " raises the base for sequences longer than ",
          spec.dynamic().max_length(), "; this one has the length ",
          spec.dynamic().seq_len(), ".");
    case v1::RotarySpec::kLlama3:
      return stretched("Llama 3's scaling", spec.llama3()) + ".";
    case v1::RotarySpec::kYarn:
      return stretched("YaRN", spec.yarn()) + ".";
    case v1::RotarySpec::kLongrope:
      return absl::StrCat(
          stretched("LongRoPE", spec.longrope()), "; a sequence of length ",
          spec.longrope().seq_len(), " takes the ",
          UsesLongFactors(spec.longrope()) ? "long" : "short", " factors.");
    case v1::RotarySpec::kProportional:
      return absl::StrCat(" Scaling is proportional: only the first ",
                          spec.proportional().turning_pairs(), " pairs turn.");
    default:
      return "";
  }
}

std::string AxesInWords(const v1::RotaryAxes& axes) {
  absl::string_view how = "in consecutive runs";
  if (axes.split() == v1::AXIS_SPLIT_INTERLEAVED) how = "taking turns";
  if (axes.split() == v1::AXIS_SPLIT_RESTARTED) {
    how = "each from frequency 1 down";
  }
  if (axes.split() == v1::AXIS_SPLIT_DEALT) {
    how = "with frequencies dealt in turn";
  }
  return absl::StrCat(" A position has ", axes.pairs_size(),
                      " coordinates, which drive ",
                      absl::StrJoin(axes.pairs(), " + "), " pairs, ", how, ".");
}

}  // namespace

absl::StatusOr<Signature> Normalize(v1::RotarySpec& spec) {
  POSENC_RETURN_IF_ERROR(CheckWidth("head_dim", spec.head_dim()));
  POSENC_RETURN_IF_ERROR(CheckInteger("rotary_start", spec.rotary_start(), 0,
                                      spec.head_dim() - 1));
  const int room = spec.head_dim() - spec.rotary_start();
  if (!spec.has_rotary_dim()) spec.set_rotary_dim(room);
  POSENC_RETURN_IF_ERROR(CheckPairedWidth("rotary_dim", spec.rotary_dim()));
  if (spec.rotary_dim() > room) {
    return InvalidArgument(
        "rotary_dim is ", spec.rotary_dim(), ", but a head of ",
        spec.head_dim(), " has ", room, " channels",
        spec.rotary_start() > 0 ? " from rotary_start on" : "",
        "; rotate fewer");
  }
  if (spec.pairing() == v1::PAIRING_UNSPECIFIED) {
    return InvalidArgument(
        "pairing is not set; choose half or interleaved, whichever the weights "
        "were trained with");
  }
  POSENC_RETURN_IF_ERROR(CheckPositive("base", spec.base()));
  POSENC_RETURN_IF_ERROR(CheckAmplitude("amplitude", spec.amplitude()));
  POSENC_RETURN_IF_ERROR(CheckScaling(spec));
  POSENC_RETURN_IF_ERROR(CheckCompatibility(spec));
  if (spec.has_axes()) {
    POSENC_RETURN_IF_ERROR(WithPrefix("axes.", CheckAxes(spec)));
  }
  return Signature{
      .domain = {.axes = std::max(1, spec.axes().pairs_size()),
                 .takes_single_numbers = HasUsualFrequencies(spec)},
      .row_shape = {2, spec.rotary_dim() / 2}};
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::RotarySpec& spec) {
  const bool float32 =
      spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32;
  const auto shared = std::make_shared<const v1::RotarySpec>(spec);
  return PlanWaves({
      .width = spec.rotary_dim(),
      .bands = {{.channels = spec.rotary_dim(), .layout = v1::LAYOUT_COS_SIN}},
      .offsets = std::vector<double>(std::max(1, spec.axes().pairs_size())),
      .pair_axes = PairAxes(spec.axes(), spec.rotary_dim() / 2),
      .amplitude = [=](int bits) { return RotaryAmplitude(*shared, bits); },
      .frequencies =
          [=](int first, int count, int bits) {
            return float32
                       ? Float32RotaryFrequencies(*shared, first, count, bits)
                       : ExactRotaryFrequencies(*shared, first, count, bits);
          },
      .float32_angles = float32,
  });
}

void MergeEquivalentLengths(v1::RotarySpec& spec) {
  if (spec.has_dynamic()) {
    v1::DynamicScaling& dynamic = *spec.mutable_dynamic();
    dynamic.set_seq_len(std::max(dynamic.seq_len(), dynamic.max_length()));
  } else if (spec.has_longrope()) {
    v1::LongropeScaling& longrope = *spec.mutable_longrope();
    longrope.set_seq_len(longrope.original_length() +
                         (UsesLongFactors(longrope) ? 1 : 0));
  }
}

std::string Summarize(const v1::RotarySpec& spec) {
  std::string text = absl::StrCat(
      "Rotary position embedding with ",
      spec.has_frequencies() ? "explicit frequencies"
                             : "base " + FormatReal(spec.base()),
      ". It turns ",
      spec.rotary_dim() == spec.head_dim()
          ? "all"
          : absl::StrCat("channels ", spec.rotary_start(), " to ",
                         spec.rotary_start() + spec.rotary_dim() - 1),
      " of a head's ", spec.head_dim(), " channels, pairing ",
      spec.pairing() == v1::PAIRING_HALF
          ? absl::StrCat("i with i + ", spec.rotary_dim() / 2, " (half).")
          : "neighbours (interleaved).",
      ScalingInWords(spec));
  if (spec.has_axes()) text += AxesInWords(spec.axes());
  if (spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32) {
    text +=
        " Frequencies and angles are rounded to float32, as in transformers.";
  }
  return text;
}

}  // namespace posenc
