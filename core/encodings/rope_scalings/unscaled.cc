#include "core/encodings/rope_scalings/unscaled.h"

#include <numeric>
#include <string>
#include <vector>

#include "core/encodings/rope_scalings/rope_scaling.h"
#include "core/numerics/waves/waves.h"

namespace posenc {
namespace {

// For each pair of a spec with `pair_axes`, its number if the pairs were in
// runs.
std::vector<int> PlacesInRuns(const v1::RotaryAxes& axes) {
  std::vector<int> next(axes.pairs_size());
  std::exclusive_scan(axes.pairs().begin(), axes.pairs().end(), next.begin(),
                      0);
  std::vector<int> places;
  for (const int axis : axes.pair_axes()) places.push_back(next[axis]++);
  return places;
}

// `pair` is its number in runs.
float Float32Exponent(const v1::RotarySpec& spec, int pair) {
  const float pairs = ToFloat(spec.rotary_dim()) / 2;
  if (HasUsualFrequencies(spec)) return ToFloat(pair) / pairs;
  const auto& runs = spec.axes().pairs();
  int axis = 0;
  while (pair >= runs[axis]) pair -= runs[axis++];
  return spec.axes().split() == v1::AXIS_SPLIT_DEALT
             ? ToFloat(pair * runs.size() + axis) / pairs
             : ToFloat(pair) / ToFloat(runs[axis]);
}

class Unscaled final : public RopeScaling {
 public:
  absl::Status Check(const v1::RotarySpec& /*spec*/) const override {
    return absl::OkStatus();
  }

  bool SupportsEveryAxisSplit() const override { return true; }

  std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                PairRange pairs) const override {
    return UnscaledFrequencies(spec, Real(spec.base(), pairs.bits), pairs);
  }

  std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const override {
    return ScaleEachPairFloat32(
        spec, pairs, [](float power, int /*pair*/) { return 1 / power; });
  }

  std::string Summary(const v1::RotarySpec& /*spec*/) const override {
    return "";
  }

  std::string Label(const v1::RotarySpec& /*spec*/) const override {
    return "no scaling";
  }
};

}  // namespace

std::vector<Real> UnscaledFrequencies(const v1::RotarySpec& spec,
                                      const Real& base, PairRange pairs) {
  const int total = spec.rotary_dim() / 2;
  if (HasUsualFrequencies(spec)) {
    return Ladder(1, base, total, pairs.first, pairs.count);
  }
  const auto& runs = spec.axes().pairs();
  const auto part_of_run = [&](int axis, int first, int count) {
    // Every n-th term of a geometric series, from term k on, is a geometric
    // series that starts at term k.
    const int start = spec.axes().split() == v1::AXIS_SPLIT_DEALT ? axis : 0;
    return Ladder(Ladder(1, base, total, start, 1).front(), base, runs[axis],
                  first, count);
  };
  const std::vector<int> places = PlacesInRuns(spec.axes());
  if (places.empty()) {
    return JoinRuns(runs, pairs.first, pairs.count, part_of_run);
  }
  std::vector<Real> frequencies;
  for (int i = pairs.first; i < pairs.first + pairs.count; ++i) {
    frequencies.push_back(JoinRuns(runs, places[i], 1, part_of_run).front());
  }
  return frequencies;
}

std::vector<Real> ScaleEachPair(
    const v1::RotarySpec& spec, PairRange pairs,
    absl::FunctionRef<Real(const Real& frequency, int pair)> scale) {
  std::vector<Real> frequencies =
      UnscaledFrequencies(spec, Real(spec.base(), pairs.bits), pairs);
  for (int i = 0; i < pairs.count; ++i) {
    frequencies[i] = scale(frequencies[i], pairs.first + i);
  }
  return frequencies;
}

std::vector<float> ScaleEachPairFloat32(
    const v1::RotarySpec& spec, PairRange pairs,
    absl::FunctionRef<float(float power, int pair)> scale) {
  std::vector<float> frequencies(pairs.count);
  const std::vector<int> places = HasUsualFrequencies(spec)
                                      ? std::vector<int>()
                                      : PlacesInRuns(spec.axes());
  for (int i = 0; i < pairs.count; ++i) {
    const int pair = pairs.first + i;
    const float exponent =
        Float32Exponent(spec, places.empty() ? pair : places[pair]);
    frequencies[i] = scale(PowFloat32(ToFloat(spec.base()), exponent), pair);
  }
  return frequencies;
}

const RopeScaling& UnscaledRope() {
  static const auto* const scaling = new Unscaled;
  return *scaling;
}

}  // namespace posenc
