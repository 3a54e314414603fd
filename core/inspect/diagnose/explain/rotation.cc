#include "core/inspect/diagnose/explain/rotation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/report/frequency_findings.h"
#include "core/numerics/apply/apply.h"

namespace posenc::diagnose {
namespace {

// The two channels of pair `i`.
std::pair<int, int> Members(const RotarySlice& slice, int i, bool half) {
  if (!half) return {slice.start + 2 * i, slice.start + 2 * i + 1};
  const int reach = slice.dim / 2 / slice.blocks;
  const int first = slice.start + i / reach * reach + i;
  return {first, first + reach};
}

std::string PairingInWords(const RotarySlice& slice) {
  if (slice.blocks > 1) {
    return absl::StrCat("channel i with i + ", slice.dim / 2 / slice.blocks,
                        " inside each axis's block (half per axis)");
  }
  return slice.half
             ? absl::StrCat("channel i with i + ", slice.dim / 2, " (half)")
             : "neighbours (interleaved)";
}

// after[c] = before[c] x cos + sign x before[partner] x sin.
struct RotationFormula {
  RotarySlice partners;
  std::vector<int> angles;  // The pair whose angle each rotated channel takes.
  double first_sign = -1;
  double second_sign = 1;
  bool in_place = false;  // The second member sees the first one's result.
};

// Repeats each of the `runs` of pairs: 0, 1, 0, 1, 2, 2 for the runs 2 and 1.
std::vector<int> RepeatRuns(const std::vector<int>& runs) {
  std::vector<int> angles;
  for (const int run : runs) {
    const int first = angles.size() / 2;
    for (int i = 0; i < 2 * run; ++i) angles.push_back(first + i % run);
  }
  return angles;
}

bool Follows(const RotationFormula& rotation, const RotarySlice& own,
             const Row& angles, double noise, const Row& x, const Row& y) {
  const int pairs = own.dim / 2;
  const int reach = rotation.partners.half ? rotation.partners.dim / 2 : 1;
  for (int i = 0; i < own.dim; ++i) {
    const int c = own.start + i;
    const bool first = i / reach % 2 == 0;
    const int partner = first ? c + reach : c - reach;
    const int pair = rotation.angles[i];
    const double sign = first ? rotation.first_sign : rotation.second_sign;
    const Row& other = rotation.in_place && !first ? y : x;
    const double value =
        x.values[c] * angles.values[pair] +
        sign * other.values[partner] * angles.values[pairs + pair];
    const double slack =
        y.slack[c] + 3 * (x.slack[c] + other.slack[partner]) +
        (noise + angles.slack[0]) *
            (std::abs(x.values[c]) + std::abs(other.values[partner]));
    if (std::abs(y.values[c] - value) > slack) return false;
  }
  return true;
}

}  // namespace

RotarySlice RotarySlice::Of(const v1::RotarySpec& spec) {
  const Rotation rotation = Rotation::Of(spec);
  return {.start = spec.rotary_start(),
          .dim = spec.rotary_dim(),
          .half = !rotation.interleaved,
          .blocks = static_cast<int>(rotation.blocks)};
}

std::vector<RotarySlice> RotarySlice::Usual(const v1::RotarySpec& spec) {
  const RotarySlice own = Of(spec);
  const int head_dim = spec.head_dim();
  const int turning = spec.has_proportional()
                          ? 2 * spec.proportional().turning_pairs()
                          : own.dim;
  std::vector<RotarySlice> slices;
  const auto add = [&](const RotarySlice& slice) {
    if (slice.dim >= 2 && slice.dim % 2 == 0 && slice != own &&
        slice.start + slice.dim <= head_dim &&
        std::find(slices.begin(), slices.end(), slice) == slices.end()) {
      slices.push_back(slice);
    }
  };
  for (const int dim : {own.dim, turning, head_dim, head_dim / 2, head_dim / 4,
                        head_dim * 3 / 4, head_dim / 3, head_dim * 2 / 5}) {
    for (const int start : {own.start, 0, head_dim - dim}) {
      for (const bool half : {own.half, !own.half}) {
        RotarySlice slice = {start, dim, half};
        // With idle pairs, another width would not give the same ladder anyway.
        if (dim >= own.dim || turning == own.dim) add(slice);
        slice.keeps_frequencies = true;
        if (dim < own.dim && !spec.has_axes()) add(slice);
      }
    }
  }
  add({own.start, own.dim, false, true});
  return slices;
}

std::optional<Formula> RotarySlice::Apply(v1::EncodingSpec spec) const {
  v1::RotarySpec& rotary = *spec.mutable_rotary();
  if (keeps_frequencies) {
    const WaveModel whole = Formula::Of(spec)->model;
    rotary.mutable_frequencies()->mutable_values()->Assign(
        whole.frequencies.begin(), whole.frequencies.begin() + dim / 2);
    rotary.set_reversed(false);  // The frequencies have the sign.
    if (whole.amplitude != 1) rotary.set_amplitude(whole.amplitude);
  }
  rotary.set_rotary_start(start);
  rotary.set_rotary_dim(dim);
  rotary.set_pairing(half ? v1::PAIRING_HALF : v1::PAIRING_INTERLEAVED);
  if (blocks > 1) rotary.set_pairing(v1::PAIRING_HALF_PER_AXIS);
  std::optional<Formula> formula = Formula::Of(spec);
  if (!formula) return std::nullopt;
  std::vector<Channel>& channels = formula->model.channels;
  channels.assign(rotary.head_dim(), {});
  for (int i = 0; i < dim / 2; ++i) {
    const auto [first, second] = Members(*this, i, half || gathered);
    channels[first] = {i, true};
    channels[second] = {i, false};
  }
  return formula;
}

Rows RecoverRotation(const Embeddings& embeddings, const RotarySlice& slice,
                     double scale) {
  const auto fill = [before = embeddings.before, after = embeddings.after,
                     slice, scale,
                     x = Row()](int64_t number, Row& row) mutable {
    before.Read(number, x);
    after.Read(number, row);
    for (int c = 0; c < row.width(); ++c) {
      x.values[c] *= scale;
      x.slack[c] *= scale == 1 ? 1 : 3 * std::abs(scale);
      if (c >= slice.start && c < slice.start + slice.dim) continue;
      row.values[c] -= x.values[c];
    }
    for (int i = 0; i < slice.dim / 2; ++i) {
      const auto [a, b] = Members(slice, i, slice.half);
      const auto [first, second] =
          Members(slice, i, slice.half || slice.gathered);
      const double u = row.values[first];
      const double v = row.values[second];
      const double slack = row.slack[first] + row.slack[second];
      const double square =
          x.values[a] * x.values[a] + x.values[b] * x.values[b];
      if (square == 0) {
        // Zero shows no angle. If it became something else, no angle did that,
        // so the result lies off the circle.
        const double size = std::abs(u) + std::abs(v);
        row.values[first] = 4 + size;
        row.values[second] = 0;
        if (size <= slack && size < kInfinity) {
          row.Ignore(first);
          row.Ignore(second);
        }
        continue;
      }
      const double cosine = (u * x.values[a] + v * x.values[b]) / square;
      const double sine = (v * x.values[a] - u * x.values[b]) / square;
      row.values[first] = cosine;
      row.values[second] = sine;
      // The table, the products and the sum may each have been rounded.
      row.slack[first] = row.slack[second] =
          (2 * slack + 0.5 * (x.slack[a] + x.slack[b])) / std::sqrt(square);
    }
  };
  return {embeddings.after.count, embeddings.after.width, fill,
          embeddings.after.map};
}

Finding SliceFinding(const RotarySlice& found, const RotarySlice& own) {
  Finding finding = {v1::FINDING_CODE_WRONG_LAYOUT};
  if (found.dim == own.dim && found.start == own.start) {
    finding.fault = absl::StrCat("the rotation pairs ", PairingInWords(found),
                                 ", and should pair ", PairingInWords(own));
    finding.fix = own.half ? "use rotate_half, or permute the query and key "
                             "weights to match"
                           : "pair the even channels with the odd ones, or "
                             "permute the query and key weights to match";
    if (own.blocks > 1) {
      finding.fix =
          "split the head by axis first, and use rotate_half on each part";
    }
    return finding;
  }
  const auto in_words = [](const RotarySlice& slice) {
    return absl::StrCat("channels ", slice.start, " to ",
                        slice.start + slice.dim - 1, ", pairing ",
                        PairingInWords(slice));
  };
  finding.fault = absl::StrCat("the rotation covers ", in_words(found),
                               ", and should cover ", in_words(own));
  finding.fix = absl::StrCat("slice out those ", own.dim,
                             " channels first, and take both the partners and "
                             "the frequencies from that width");
  if (found.keeps_frequencies) {
    finding.fix =
        absl::StrCat("pair ", PairingInWords(own), " in all ", own.dim,
                     " channels, and keep the frequencies as they are");
  } else if (own.dim == found.dim) {
    finding.fix = "rotate those channels instead";
  }
  finding.fitted = {{"rotary_dim", found.dim}, {"rotary_start", found.start}};
  return finding;
}

std::optional<Finding> FindBrokenRotation(const Embeddings& embeddings,
                                          const Formula& formula,
                                          const RowPositions& coordinates) {
  const RotarySlice own = RotarySlice::Of(formula.spec.rotary());
  if (own.blocks > 1) return std::nullopt;
  const Sample y = Sample::Spread(embeddings.after);
  const Sample x = Sample::Of(embeddings.before, y.numbers);
  const auto fits = [&](const RotationFormula& rotation) {
    WaveEvaluator evaluator(Formula::Of(formula.spec)->model);
    Row angles;
    angles.Resize(own.dim);
    for (int i = y.size() - 1; i >= 0; --i) {
      const double noise =
          evaluator.Evaluate(coordinates.at(y.numbers[i]), angles);
      if (!Follows(rotation, own, angles, noise, x.rows[i], y.rows[i])) {
        return false;
      }
    }
    return true;
  };
  const auto finding = [](std::string fault, std::string fix) {
    return Finding{v1::FINDING_CODE_WRONG_LAYOUT, std::move(fault),
                   std::move(fix)};
  };
  const auto angles_for = [pairs = own.dim / 2](bool half) {
    return RepeatRuns(half ? std::vector{pairs} : std::vector(pairs, 1));
  };
  const std::vector<int> own_angles = angles_for(own.half);
  const char* const repeat_fix =
      own.half ? "use rotate_half with cat((angles, angles), -1)"
               : "pair neighbours, with repeat_interleave(2, -1)";
  if (fits({own, own_angles})) return std::nullopt;
  const auto& runs = formula.spec.rotary().axes().pairs();
  if (2 * std::accumulate(runs.begin(), runs.end(), 0) == own.dim &&
      fits({own, RepeatRuns({runs.begin(), runs.end()})})) {
    return finding(
        "each axis repeats its angles in a half of its own, so the two "
        "channels of a pair are rotated by different angles",
        absl::StrCat("join the axes' angles first, and then ", repeat_fix));
  }
  for (const bool half : {true, false}) {
    const RotarySlice partners = {own.start, own.dim, half};
    if (!fits({partners, angles_for(!half)})) continue;
    return finding(
        absl::StrCat(
            "the rotation pairs ", PairingInWords(partners),
            ", but its angles are repeated for the other pairing, so "
            "the two channels of a pair are rotated by different angles"),
        repeat_fix);
  }
  for (const double sign : {1, -1}) {
    if (!fits({own, own_angles, sign, sign})) continue;
    return finding(
        "both sine terms of a pair have the same sign, so the pair is sheared "
        "and not rotated",
        RotationFix(formula.spec.rotary().reversed()));
  }
  if (fits({.partners = own, .angles = own_angles, .in_place = true})) {
    return Finding{v1::FINDING_CODE_CORRUPT_VALUES,
                   "the first channel of each pair was overwritten before the "
                   "second was computed from it",
                   "read both channels before writing either",
                   {v1::FINDING_CODE_MISMATCH}};
  }
  const int room = embeddings.after.width - own.start;
  if (room % 2 == 0 && room > own.dim &&
      fits({{own.start, room, true}, angles_for(true)})) {
    return finding(absl::StrCat("partners are ", room / 2,
                                " channels apart, as if the "
                                "whole head were rotated, but only ",
                                own.dim, " channels are"),
                   "slice out those channels before rotate_half");
  }
  return std::nullopt;
}

}  // namespace posenc::diagnose
