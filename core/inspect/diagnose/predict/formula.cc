#include "core/inspect/diagnose/predict/formula.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "core/encodings/checked_spec.h"
#include "core/encodings/rotary_formula.h"

namespace posenc::diagnose {
namespace {

constexpr int kFormulaBits = 128;

Arrangement::Order OwnOrder(const v1::EncodingSpec& spec) {
  if (spec.has_alibi()) return Arrangement::kOnlySines;
  if (spec.has_rotary()) return Arrangement::kCosinesFirst;
  const v1::Layout layout =
      spec.has_grid() ? spec.grid().layout() : spec.sinusoidal().layout();
  if (layout == v1::LAYOUT_INTERLEAVED) return Arrangement::kSineCosinePairs;
  return layout == v1::LAYOUT_SIN_COS ? Arrangement::kSinesFirst
                                      : Arrangement::kCosinesFirst;
}

// Adds a block of `waves` sines and cosines. An odd one lacks the last cosine.
void AddBlock(Arrangement arrangement, int first_pair, int waves,
              std::vector<Channel>& channels) {
  const auto add = [&](int i, bool cosine) {
    if (2 * i + cosine < waves) channels.push_back({first_pair + i, cosine});
  };
  const int pairs = (waves + 1) / 2;
  const auto add_all = [&](bool cosine) {
    const int copies = arrangement.repeat == Arrangement::kOnce ? 1 : 2;
    for (int i = 0; i < copies * pairs; ++i) {
      add(arrangement.repeat == Arrangement::kEachTwice ? i / 2 : i % pairs,
          cosine);
    }
  };
  const Arrangement::Order order = arrangement.order;
  const bool cosine_leads = order == Arrangement::kCosinesFirst ||
                            order == Arrangement::kCosineSinePairs ||
                            order == Arrangement::kOnlyCosines;
  if (order == Arrangement::kSineCosinePairs ||
      order == Arrangement::kCosineSinePairs) {
    for (int i = 0; i < 2 * pairs; ++i) {
      add(i / 2, (i % 2 == 0) == cosine_leads);
    }
    return;
  }
  add_all(cosine_leads);
  if (order == Arrangement::kSinesFirst ||
      order == Arrangement::kCosinesFirst) {
    add_all(!cosine_leads);
  }
}

void AddLadder(double top, double base, double steps, int rungs,
               std::vector<double>& frequencies) {
  for (int i = 0; i < rungs; ++i) {
    frequencies.push_back(top * std::pow(base, -i / steps));
  }
}

int WavesOf(const v1::SinusoidalSpec& spec) {
  return spec.odd_rule() == v1::ODD_RULE_ZERO ? spec.dim() / 2 * 2 : spec.dim();
}

std::vector<double> PinnedFrequencies(const v1::EncodingSpec& spec) {
  std::vector<double> frequencies;
  if (spec.has_sinusoidal()) {
    const v1::SinusoidalSpec& waves = spec.sinusoidal();
    AddLadder(waves.position_scale(), waves.base(),
              WavesOf(waves) / 2.0 - waves.frequency_shift(),
              (WavesOf(waves) + 1) / 2, frequencies);
  }
  for (const int index : spec.grid().channel_order()) {
    const v1::GridAxis& axis = spec.grid().axes(index);
    const double length =
        axis.normalize() ? axis.length() + axis.normalize_epsilon() : 1;
    AddLadder(axis.position_scale() / axis.position_divisor() / length,
              spec.grid().base(), axis.dim() / 2.0, axis.dim() / 2,
              frequencies);
  }
  if (spec.has_rotary()) {
    for (const Real& frequency : ExactRotaryFrequencies(
             spec.rotary(), 0, spec.rotary().rotary_dim() / 2, kFormulaBits)) {
      frequencies.push_back(frequency.ToDouble());
    }
  }
  const v1::AlibiSpec& alibi = spec.alibi();
  const int whole = std::bit_floor(static_cast<unsigned>(alibi.heads()));
  for (int i = 0; i < alibi.head_count(); ++i) {
    const int head = alibi.first_head() + i;
    const double steps = head < whole ? head + 1 : head - whole + 0.5;
    frequencies.push_back(std::exp2(-alibi.max_bias() * steps / whole));
  }
  return frequencies;
}

void ModelSinusoidal(const v1::SinusoidalSpec& spec, Formula& formula) {
  WaveModel& model = formula.model;
  AddBlock(formula.arrangement, 0, WavesOf(spec), model.channels);
  model.channels.resize(spec.dim());
  model.amplitude = spec.amplitude();
  model.offsets[0] = spec.position_offset();
  if (spec.has_padding_row()) model.padding = spec.padding_row();
}

void ModelGrid(const v1::GridSpec& spec, Formula& formula) {
  WaveModel& model = formula.model;
  model.axes = spec.axes_size();
  model.amplitude = spec.amplitude();
  for (const int index : spec.channel_order()) {
    const v1::GridAxis& axis = spec.axes(index);
    AddBlock(formula.arrangement, model.pair_axes.size(), axis.dim(),
             model.channels);
    model.pair_axes.insert(model.pair_axes.end(), axis.dim() / 2, index);
    model.offsets[index] = axis.position_offset();
  }
}

void ModelRotary(const v1::RotarySpec& spec, Formula& formula) {
  WaveModel& model = formula.model;
  AddBlock(formula.arrangement, 0, spec.rotary_dim(), model.channels);
  model.amplitude = RotaryAmplitude(spec, kFormulaBits).ToDouble();
  if (!spec.has_axes()) return;
  model.axes = spec.axes().pairs_size();
  model.pair_axes = PairAxes(spec.axes(), model.pairs());
}

void ModelAlibi(const v1::AlibiSpec& spec, WaveModel& model) {
  model.linear = true;
  for (int i = 0; i < model.pairs(); ++i) model.channels.push_back({i});
  if (spec.compatibility() == v1::COMPATIBILITY_FALCON_BFLOAT16) {
    model.rounding = {Format::kBfloat16, Format::kBfloat16, Format::kBfloat16};
  }
}

// The cell of a grid that a token index stands for.
Point CellOf(const v1::GridSpec& grid, double token) {
  auto rest = static_cast<int64_t>(token) - grid.class_rows();
  if (rest < 0) return {std::numeric_limits<double>::quiet_NaN()};
  Point cell = {};
  for (int axis = grid.axes_size() - 1; axis >= 0; --axis) {
    cell[axis] = rest % grid.axes(axis).length();
    rest /= grid.axes(axis).length();
  }
  return cell;
}

}  // namespace

std::string OrderInWords(Arrangement::Order order) {
  constexpr const char* kWords[] = {
      "all the sines and then all the cosines",
      "all the cosines and then all the sines",
      "sines and cosines interleaved",
      "cosines and sines interleaved, cosine first",
      "only cosines",
      "only sines",
  };
  return kWords[order];
}

v1::Layout LayoutOf(Arrangement::Order order) {
  if (order == Arrangement::kSinesFirst) return v1::LAYOUT_SIN_COS;
  if (order == Arrangement::kCosinesFirst) return v1::LAYOUT_COS_SIN;
  if (order == Arrangement::kSineCosinePairs) return v1::LAYOUT_INTERLEAVED;
  return v1::LAYOUT_UNSPECIFIED;
}

std::optional<Formula> Formula::Of(const v1::EncodingSpec& spec,
                                   std::optional<Arrangement> arrangement) {
  if (spec.has_learned() || spec.has_t5_buckets()) return std::nullopt;
  const absl::StatusOr<CheckedSpec> checked = CheckedSpec::Create(spec);
  if (!checked.ok()) return std::nullopt;
  const v1::EncodingSpec& normalized = checked->normalized();
  Formula formula = {
      .spec = normalized,
      .arrangement = arrangement.value_or(Arrangement{OwnOrder(normalized)}),
      .model = {.frequencies = PinnedFrequencies(normalized)}};
  if (normalized.has_sinusoidal())
    ModelSinusoidal(normalized.sinusoidal(), formula);
  if (normalized.has_grid()) ModelGrid(normalized.grid(), formula);
  if (normalized.has_rotary()) ModelRotary(normalized.rotary(), formula);
  if (normalized.has_alibi()) ModelAlibi(normalized.alibi(), formula.model);
  return formula;
}

RowPositions Formula::Coordinates(const RowPositions& positions) const {
  if (positions.axes > 1) return positions;
  RowPositions coordinates = positions;
  if (spec.has_grid() && spec.grid().axes(0).has_length()) {
    coordinates = positions.Moved([grid = spec.grid()](const Point& token) {
      return CellOf(grid, token[0]);
    });
  } else if (model.axes > 1) {
    coordinates = positions.Moved([](Point position) {
      position.fill(position[0]);
      return position;
    });
  }
  coordinates.axes = model.axes;
  return coordinates;
}

std::vector<double> FrequenciesOf(const v1::EncodingSpec& spec) {
  const absl::StatusOr<CheckedSpec> checked = CheckedSpec::Create(spec);
  if (!checked.ok()) return {};
  return PinnedFrequencies(checked->normalized());
}

double BaseOf(const v1::EncodingSpec& spec) {
  if (spec.has_rotary()) return spec.rotary().base();
  return spec.has_grid() ? spec.grid().base() : spec.sinusoidal().base();
}

v1::EncodingSpec WithBase(v1::EncodingSpec spec, double base) {
  if (spec.has_sinusoidal()) spec.mutable_sinusoidal()->set_base(base);
  if (spec.has_grid()) spec.mutable_grid()->set_base(base);
  if (spec.has_rotary()) spec.mutable_rotary()->set_base(base);
  return spec;
}

v1::EncodingSpec WithAmplitude(v1::EncodingSpec spec, double amplitude) {
  if (spec.has_sinusoidal()) {
    spec.mutable_sinusoidal()->set_amplitude(amplitude);
  }
  if (spec.has_grid()) spec.mutable_grid()->set_amplitude(amplitude);
  if (spec.has_rotary()) spec.mutable_rotary()->set_amplitude(amplitude);
  return spec;
}

}  // namespace posenc::diagnose
