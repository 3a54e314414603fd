#include "core/inspect/diagnose/predict/wave_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace posenc::diagnose {
namespace {

// Slopes made by float32 powers are off by up to a dozen roundings.
constexpr double kSlopeNoise = 32 * 0x1p-24;

double LargestAngleOf(const WaveModel& model, const Point& fastest,
                      const Point& position) {
  double largest = 0;
  for (int axis = 0; axis < model.axes; ++axis) {
    largest = std::max(largest, std::abs(position[axis] + model.offsets[axis]) *
                                    fastest[axis]);
  }
  return largest;
}

}  // namespace

Point WaveModel::Fastest() const {
  Point fastest = {};
  for (int i = 0; i < pairs(); ++i) {
    fastest[AxisOf(i)] = std::max(fastest[AxisOf(i)], std::abs(frequencies[i]));
  }
  return fastest;
}

double WaveModel::LargestAngle(const Point& position) const {
  return LargestAngleOf(*this, Fastest(), position);
}

WaveEvaluator::WaveEvaluator(WaveModel model)
    : model_(std::move(model)),
      fastest_(model_.Fastest()),
      pairs_(model_.pairs()) {
  last_position_.fill(kInfinity);
  for (double& frequency : model_.frequencies) {
    frequency = RoundTo(model_.rounding.frequencies, frequency);
  }
}

void WaveEvaluator::UpdatePair(int index, double position, bool by_one_step) {
  Pair& pair = pairs_[index];
  const double frequency = model_.frequencies[index];
  double angle = position * frequency;
  if (const Format format = model_.rounding.angles;
      format != Format::kFloat64) {
    // Near a tie, float32's own error decides which way the product went.
    pair.uncertainty =
        std::abs(RoundTo(format, angle * (1 + 8 * kFloat32Noise)) -
                 RoundTo(format, angle * (1 - 8 * kFloat32Noise)));
    angle = RoundTo(format, angle);
    by_one_step = false;
  }
  if (model_.low_precision) {
    // A frequency that is a power magnifies the rounding of its exponent.
    const double ratio = std::abs(frequency) / fastest_[model_.AxisOf(index)];
    pair.uncertainty = Epsilon(*model_.low_precision) * std::abs(angle) *
                       (2 - std::log(std::max(ratio, 1e-12)));
  }
  if (!std::isfinite(angle)) {
    // An overflow gives NaNs, which a sample ignores. No number should agree.
    pair.angle = angle;
    pair.cosine = pair.sine = std::numeric_limits<float>::max();
    return;
  }
  if (angle == pair.angle) return;
  pair.angle = angle;
  if (model_.linear) {
    pair.sine = angle;
  } else if (by_one_step) {
    if (pair.step_cosine == kInfinity) {
      pair.step_cosine = std::cos(frequency);
      pair.step_sine = std::sin(frequency);
    }
    const double cosine = pair.cosine;
    pair.cosine = cosine * pair.step_cosine - pair.sine * pair.step_sine;
    pair.sine = pair.sine * pair.step_cosine + cosine * pair.step_sine;
  } else {
    pair.cosine = std::cos(angle);
    pair.sine = std::sin(angle);
  }
}

double WaveEvaluator::Evaluate(const Point& position, Row& row) {
  if (std::isnan(position[0]) ||
      position[0] + model_.offsets[0] == model_.padding) {
    std::fill(row.values.begin(), row.values.end(), 0);
    return Allow({}, row);
  }
  Point at = {};
  for (int axis = 0; axis < model_.axes; ++axis) {
    at[axis] = RoundTo(model_.rounding.positions,
                       position[axis] + model_.offsets[axis]);
  }
  // Starting afresh now and then keeps the steps' errors from adding up.
  const bool may_step = ++rows_made_ % 1024 != 0;
  for (int i = 0; i < model_.pairs(); ++i) {
    const int axis = model_.AxisOf(i);
    UpdatePair(i, at[axis], may_step && at[axis] - last_position_[axis] == 1);
  }
  last_position_ = at;

  const double amplitude = model_.amplitude;
  for (int c = 0; c < row.width(); ++c) {
    const auto [pair, cosine] = model_.channels[c];
    row.values[c] = pair < 0 ? 0
                             : amplitude * (cosine ? pairs_[pair].cosine
                                                   : pairs_[pair].sine);
  }
  const double noise = Allow(position, row);
  if (model_.low_precision || model_.rounding.angles != Format::kFloat64) {
    for (int c = 0; c < row.width(); ++c) {
      const int pair = model_.channels[c].pair;
      if (pair >= 0) {
        row.slack[c] += std::abs(amplitude) * pairs_[pair].uncertainty;
      }
    }
  }
  return noise;
}

double WaveEvaluator::Allow(const Point& position, Row& row) const {
  if (model_.linear) {
    for (int c = 0; c < row.width(); ++c) {
      row.slack[c] = kSlopeNoise * std::abs(row.values[c]);
    }
    return 0;
  }
  // Even at angle 0, a float32 sine and its product with the amplitude round.
  const double unit = kFloat32Noise * std::abs(model_.amplitude);
  std::fill(row.slack.begin(), row.slack.end(), unit);
  return unit * LargestAngleOf(model_, fastest_, position);
}

Predictor PredictWaves(WaveModel model, RowPositions placement) {
  return [evaluator = WaveEvaluator(std::move(model)),
          placement = std::move(placement)](int64_t number, const Row&,
                                            Row& expected) mutable {
    return evaluator.Evaluate(placement.at(number), expected);
  };
}

}  // namespace posenc::diagnose
