#include "core/encodings/families/rotary.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/rope_scalings/rope_scaling.h"

namespace posenc {
namespace {

absl::Status CheckScaling(const v1::RotarySpec& spec) {
  const RopeScaling& scaling = ScalingOf(spec);
  POSENC_RETURN_IF_ERROR(scaling.CheckBase(spec.base()));
  const absl::Status status = scaling.Check(spec);
  if (status.ok()) return absl::OkStatus();
  return WithPrefix(absl::StrCat(ScalingField(spec)->name(), "."), status);
}

bool HasEqualRuns(const v1::RotaryAxes& axes) {
  return std::count(axes.pairs().begin(), axes.pairs().end(), axes.pairs(0)) ==
         axes.pairs_size();
}

absl::Status CheckPairAxes(const v1::RotaryAxes& axes) {
  if (axes.pair_axes().empty()) return absl::OkStatus();
  if (axes.split() == v1::AXIS_SPLIT_INTERLEAVED) {
    return InvalidArgument(
        "pair_axes is set, but the interleaved split has an order of its own; "
        "use the sections split");
  }
  std::vector<int> counts(axes.pairs_size());
  for (const int axis : axes.pair_axes()) {
    POSENC_RETURN_IF_ERROR(
        CheckInteger("pair_axes: an entry", axis, 0, axes.pairs_size() - 1));
    ++counts[axis];
  }
  if (std::equal(counts.begin(), counts.end(), axes.pairs().begin())) {
    return absl::OkStatus();
  }
  return InvalidArgument("pair_axes gives the axes ",
                         absl::StrJoin(counts, ", "), " pairs, but pairs is [",
                         absl::StrJoin(axes.pairs(), ", "),
                         "]; make them agree");
}

// Whether the pairs of each axis lie together.
bool IsInRuns(const v1::RotaryAxes& axes) {
  std::vector<int> runs(axes.pair_axes().begin(), axes.pair_axes().end());
  runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
  return axes.split() != v1::AXIS_SPLIT_INTERLEAVED &&
         std::ssize(runs) <= axes.pairs_size();
}

absl::Status CheckPairing(const v1::RotarySpec& spec) {
  if (spec.pairing() != v1::PAIRING_HALF_PER_AXIS ||
      (spec.has_axes() && HasEqualRuns(spec.axes()) && IsInRuns(spec.axes()))) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "pairing is half_per_axis; give axes with one run of pairs for each "
      "axis, all of one length");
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
  if (axes.split() == v1::AXIS_SPLIT_DEALT && !HasEqualRuns(axes)) {
    return InvalidArgument("pairs is [", list, "]; dealt runs must be equal");
  }
  if (!HasUsualFrequencies(spec) && !ScalingOf(spec).SupportsEveryAxisSplit()) {
    return InvalidArgument("split is ", v1::AxisSplit_Name(axes.split()),
                           "; scale it with linear or frequencies only");
  }
  return CheckPairAxes(axes);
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

// The coordinate that each of the `pairs` reads. Empty if there are no `axes`.
std::vector<int> PairAxes(const v1::RotaryAxes& axes, int pairs) {
  std::vector<int> pair_axes(axes.pair_axes().begin(), axes.pair_axes().end());
  if (!pair_axes.empty()) return pair_axes;
  const int count = axes.pairs_size();
  if (axes.split() == v1::AXIS_SPLIT_INTERLEAVED) {
    for (int i = 0; i < pairs; ++i) {
      pair_axes.push_back(i < count * axes.pairs(i % count) ? i % count : 0);
    }
    return pair_axes;
  }
  for (int axis = 0; axis < count; ++axis) {
    pair_axes.insert(pair_axes.end(), axes.pairs(axis), axis);
  }
  return pair_axes;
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
  const bool listed = !axes.pair_axes().empty();
  if (listed && axes.split() == v1::AXIS_SPLIT_SECTIONS) {
    how = "with the usual frequencies";
  }
  return absl::StrCat(" A position has ", axes.pairs_size(),
                      " coordinates, which drive ",
                      absl::StrJoin(axes.pairs(), " + "), " pairs, ", how,
                      listed ? ", in the order of pair_axes." : ".");
}

std::string PairingInWords(const v1::RotarySpec& spec) {
  if (spec.pairing() == v1::PAIRING_INTERLEAVED) {
    return "neighbours (interleaved).";
  }
  return spec.pairing() == v1::PAIRING_HALF
             ? absl::StrCat("i with i + ", spec.rotary_dim() / 2, " (half).")
             : absl::StrCat("i with i + ", spec.axes().pairs(0),
                            " inside each axis's block (half per axis).");
}

std::vector<Real> FrequenciesOf(const v1::RotarySpec& spec, PairRange pairs) {
  const RopeScaling& scaling = ScalingOf(spec);
  std::vector<Real> frequencies;
  if (spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32) {
    const std::vector<float> values = scaling.Float32Frequencies(spec, pairs);
    frequencies = {values.begin(), values.end()};
  } else {
    frequencies = scaling.Frequencies(spec, pairs);
  }
  if (spec.reversed()) {
    for (Real& frequency : frequencies) frequency = -1 * frequency;
  }
  return frequencies;
}

}  // namespace

void SetDefaults(v1::RotarySpec& spec) {
  spec.set_base(10000);
  spec.set_compatibility(v1::COMPATIBILITY_EXACT);
}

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
  POSENC_RETURN_IF_ERROR(CheckPairing(spec));
  return Signature{
      .domain = {.axes = std::max(1, spec.axes().pairs_size()),
                 .takes_single_numbers = HasUsualFrequencies(spec)},
      .row_shape = {2, spec.rotary_dim() / 2}};
}

Waves WavesOf(const v1::RotarySpec& spec) {
  const bool float32 =
      spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32;
  const auto shared = std::make_shared<const v1::RotarySpec>(spec);
  return {
      .width = spec.rotary_dim(),
      .bands = {{.channels = spec.rotary_dim(), .layout = v1::LAYOUT_COS_SIN}},
      .offsets = std::vector<double>(std::max(1, spec.axes().pairs_size())),
      .pair_axes = PairAxes(spec.axes(), spec.rotary_dim() / 2),
      .amplitude = [=](int bits) -> Real {
        if (shared->has_amplitude()) return shared->amplitude();
        return ScalingOf(*shared).Amplitude(*shared, bits);
      },
      .frequencies =
          [=](int first, int count, int bits) {
            return FrequenciesOf(*shared, {first, count, bits});
          },
      .float32_angles = float32,
  };
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::RotarySpec& spec) {
  return PlanWaves(WavesOf(spec));
}

void ApplyChanges(const WaveChanges& changes, v1::RotarySpec& spec) {
  if (changes.base) spec.set_base(*changes.base);
  if (changes.amplitude) spec.set_amplitude(*changes.amplitude);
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
      PairingInWords(spec));
  if (spec.reversed()) text += " The direction is reversed.";
  const std::string scaling = ScalingOf(spec).Summary(spec);
  if (!scaling.empty()) absl::StrAppend(&text, " ", scaling);
  if (spec.has_axes()) text += AxesInWords(spec.axes());
  if (spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32) {
    text +=
        " Frequencies and angles are rounded to float32, as in transformers.";
  }
  return text;
}

}  // namespace posenc
