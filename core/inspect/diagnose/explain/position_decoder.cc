#include "core/inspect/diagnose/explain/position_decoder.h"

#include <algorithm>
#include <cmath>

#include "core/inspect/diagnose/common/precision.h"

namespace posenc::diagnose {

PositionDecoder::PositionDecoder(const WaveModel& model)
    : model_(model),
      reader_(model),
      slowest_first_(SlowestFirst(model)),
      fastest_(model.Fastest()) {}

// Each pair narrows the position enough to count the turns of the next.
std::optional<Estimate> PositionDecoder::Refine(
    const std::vector<Reading>& readings, double start) const {
  const double fastest = std::abs(readings.back().frequency);
  double position = start;
  double weight = 0;
  double error = kInfinity;
  for (const auto& [frequency, angle] : readings) {
    const double speed = std::abs(frequency);
    const double own_error =
        angle.error / speed +
        (model_.linear
             ? 0
             : kFloat32Noise * std::abs(position) * std::sqrt(fastest / speed));
    const double own =
        (model_.linear ? angle.value
                       : Unwrap(angle.value, position * frequency)) /
        frequency;
    if (std::abs(own - position) > 2 * (error + own_error)) return std::nullopt;
    const double own_weight = 1 / (own_error * own_error);
    weight += own_weight;
    position += (own - position) * (own_weight / weight);
    error = std::min(error, own_error);
  }
  if (!std::isfinite(position)) return std::nullopt;
  return Estimate{position, error};
}

std::optional<Estimate> PositionDecoder::Decode(const Row& row, int axis,
                                                double guess) const {
  // Frequencies about an octave apart are enough, and far cheaper than all.
  constexpr double kMinRatio = 1.9;
  constexpr int kMostTurns = 256;
  constexpr double kFurthest = 0x1p22;
  const double fastest = fastest_[axis];
  std::vector<Reading> readings;
  for (const int pair : slowest_first_) {
    const double frequency = model_.frequencies[pair];
    if (model_.AxisOf(pair) != axis || frequency == 0) continue;
    if (readings.size() > 1 && std::abs(frequency) < fastest &&
        frequency / readings.back().frequency < kMinRatio) {
      continue;
    }
    const Estimate angle = reader_.Angle(row, pair);
    if (angle.error < kInfinity) readings.push_back({frequency, angle});
  }
  if (readings.empty()) return std::nullopt;

  const double offset = model_.offsets[axis];
  const double period = kTurn / std::abs(readings.front().frequency);
  // The fewer the pairs, the sooner they all agree by chance.
  const int terms = readings.size();
  const int turns =
      model_.linear || terms < 3
          ? 0
          : std::min<double>(terms < 6 ? 4 : kMostTurns, kFurthest / period);
  std::optional<Estimate> nearest;
  for (int i = 0; i <= 2 * turns; ++i) {
    const int turn = i % 2 == 1 ? (i + 1) / 2 : -i / 2;
    std::optional<Estimate> found =
        Refine(readings, guess + offset + turn * period);
    if (!found) continue;
    found->value -= offset;
    const double whole = std::nearbyint(found->value);
    if (std::abs(found->value - whole) <= found->error) {
      return Estimate{whole, found->error};
    }
    if (!nearest) nearest = found;
  }
  return nearest;
}

Point PositionDecoder::Locate(const Row& row, Point guess) const {
  for (int axis = 0; axis < model_.axes && !std::isnan(guess[0]); ++axis) {
    if (const auto found = Decode(row, axis, guess[axis])) {
      guess[axis] = found->value;
    }
  }
  return guess;
}

}  // namespace posenc::diagnose
