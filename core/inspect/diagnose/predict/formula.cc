#include "core/inspect/diagnose/predict/formula.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/encodings/checked_spec.h"
#include "core/encodings/families/families.h"
#include "core/inspect/diagnose/common/precision.h"

namespace posenc::diagnose {
namespace {

constexpr int kFormulaBits = 128;

Arrangement::Order OrderOf(v1::Layout layout) {
  if (layout == v1::LAYOUT_INTERLEAVED) return Arrangement::kSineCosinePairs;
  return layout == v1::LAYOUT_SIN_COS ? Arrangement::kSinesFirst
                                      : Arrangement::kCosinesFirst;
}

// Adds the channels of one band in an arrangement that a dump may have. Dumps
// have more arrangements than a spec has layouts.
void AddBand(const WaveBand& band, Arrangement arrangement,
             std::vector<Channel>& channels) {
  const auto add = [&](int i, bool cosine) {
    if (i < (cosine ? band.cosines() : band.sines())) {
      channels.push_back({band.first_pair + i, cosine});
    }
  };
  const int pairs = band.sines();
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

// The spec with its defaults, if it is valid and its rows are computed.
std::optional<v1::EncodingSpec> Normalized(const v1::EncodingSpec& spec) {
  if (spec.has_learned() || HoldsIndices(spec)) return std::nullopt;
  const absl::StatusOr<CheckedSpec> checked = CheckedSpec::Create(spec);
  if (!checked.ok()) return std::nullopt;
  return checked->normalized();
}

// Nothing for a family that is not made of sines and cosines.
std::optional<Waves> ExactWaves(v1::EncodingSpec spec) {
  // A search treats float32 rounding as noise around the exact formula.
  if (spec.has_rotary()) {
    spec.mutable_rotary()->set_compatibility(v1::COMPATIBILITY_EXACT);
  }
  return WithFamily(spec, [](const auto& family) -> std::optional<Waves> {
    if constexpr (requires { WavesOf(family); }) {
      return WavesOf(family);
    } else {
      return std::nullopt;
    }
  });
}

std::vector<double> FrequenciesOf(const Waves& waves) {
  std::vector<double> frequencies;
  for (const Real& frequency :
       waves.frequencies(0, waves.pairs(), kFormulaBits)) {
    frequencies.push_back(frequency.ToDouble());
  }
  return frequencies;
}

WaveModel ModelOfWaves(const Waves& waves, Arrangement arrangement) {
  WaveModel model = {.frequencies = FrequenciesOf(waves),
                     .axes = waves.axes(),
                     .pair_axes = waves.pair_axes,
                     .amplitude = waves.amplitude(kFormulaBits).ToDouble()};
  std::copy(waves.offsets.begin(), waves.offsets.end(), model.offsets.begin());
  int zero_channels = waves.width;
  for (const WaveBand& band : waves.bands) {
    AddBand(band, arrangement, model.channels);
    zero_channels -= band.channels;
  }
  model.channels.resize(model.channels.size() + zero_channels);
  return model;
}

WaveModel ModelOfAlibi(const v1::AlibiSpec& spec) {
  WaveModel model = {.frequencies = ApproximateSlopes(spec), .linear = true};
  for (int i = 0; i < model.pairs(); ++i) model.channels.push_back({i});
  if (spec.compatibility() == v1::COMPATIBILITY_FALCON_BFLOAT16) {
    model.rounding = {Format::kBfloat16, Format::kBfloat16, Format::kBfloat16};
  }
  return model;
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
  const std::optional<v1::EncodingSpec> normalized = Normalized(spec);
  if (!normalized) return std::nullopt;
  if (normalized->has_alibi()) {
    return Formula{*normalized,
                   arrangement.value_or(Arrangement{Arrangement::kOnlySines}),
                   ModelOfAlibi(normalized->alibi())};
  }
  const std::optional<Waves> waves = ExactWaves(*normalized);
  if (!waves) return std::nullopt;
  if (!arrangement) arrangement = Arrangement{OrderOf(waves->bands[0].layout)};
  Formula formula = {*normalized, *arrangement,
                     ModelOfWaves(*waves, *arrangement)};
  if (spec.sinusoidal().has_padding_row()) {
    formula.model.padding = spec.sinusoidal().padding_row();
  }
  return formula;
}

RowPositions Formula::Coordinates(const RowPositions& positions) const {
  if (positions.axes > 1) return positions;
  RowPositions coordinates = positions;
  if (spec.has_grid() && spec.grid().axes(0).has_length()) {
    coordinates = positions.Moved([grid = spec.grid()](const Point& token) {
      Point cell = {};
      if (!FindGridCell(grid, static_cast<int64_t>(token[0]), cell.data())) {
        cell[0] = std::numeric_limits<double>::quiet_NaN();
      }
      return cell;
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
  const std::optional<v1::EncodingSpec> normalized = Normalized(spec);
  if (!normalized) return {};
  if (normalized->has_alibi()) return ApproximateSlopes(normalized->alibi());
  const std::optional<Waves> waves = ExactWaves(*normalized);
  return waves ? FrequenciesOf(*waves) : std::vector<double>();
}

double BaseOf(v1::EncodingSpec spec) {
  return WithFamily(spec, [](const auto& family) -> double {
    if constexpr (requires { family.base(); }) {
      return family.base();
    } else {
      return 0;
    }
  });
}

v1::EncodingSpec WithChanges(v1::EncodingSpec spec,
                             const WaveChanges& changes) {
  WithFamily(spec, [&](auto& family) {
    if constexpr (requires { ApplyChanges(changes, family); }) {
      ApplyChanges(changes, family);
    }
  });
  return spec;
}

}  // namespace posenc::diagnose
