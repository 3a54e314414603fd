#include "core/inspect/diagnose/explain/frequency_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/explain/angles.h"

namespace posenc::diagnose {
namespace {

struct AngleAt {
  double position;
  double angle;
  double error;
};

// A weighted least-squares line, kept about its centre so that large positions
// lose no digits.
class Line {
 public:
  void Add(const AngleAt& point) {
    const double weight = 1 / (point.error * point.error);
    const double dx = point.position - x_;
    const double dy = point.angle - y_;
    const double kept = weight_ / (weight_ + weight);
    weight_ += weight;
    x_ += dx * weight / weight_;
    y_ += dy * weight / weight_;
    xx_ += weight * kept * dx * dx;
    xy_ += weight * kept * dx * dy;
  }

  double Slope(double otherwise) const {
    return xx_ > 0 ? xy_ / xx_ : otherwise;
  }
  double At(double x, double otherwise) const {
    return y_ + Slope(otherwise) * (x - x_);
  }

 private:
  double weight_ = 0;
  double x_ = 0;
  double y_ = 0;
  double xx_ = 0;
  double xy_ = 0;
};

// `points` come nearest to the first one first, so that the line through those
// so far tells how many turns the next has made. It unwraps them.
Estimate FitSlope(std::vector<AngleAt>& points, double guess, bool wraps) {
  Line line;
  for (AngleAt& point : points) {
    if (wraps && &point != points.data()) {
      point.angle = Unwrap(point.angle, line.At(point.position, guess));
    }
    line.Add(point);
  }
  double misfit = 0;
  for (const AngleAt& point : points) {
    misfit = std::max(
        misfit,
        std::abs(point.angle - line.At(point.position, guess)) - point.error);
  }
  Estimate slope = {line.Slope(guess), kInfinity};
  for (const AngleAt& point : points) {
    slope.error = std::min(slope.error,
                           (point.error + points[0].error + 2 * misfit) /
                               std::abs(point.position - points[0].position));
  }
  return slope;
}

// The slope of the line that also goes through the origin.
Estimate AnchorSlope(const std::vector<AngleAt>& points, Estimate slope,
                     bool wraps) {
  const AngleAt& first = points.front();
  const double turns =
      wraps ? Unwrap(first.angle, slope.value * first.position) - first.angle
            : 0;
  double xx = 0;
  double xy = 0;
  double error = kInfinity;
  for (const AngleAt& point : points) {
    const double weighted = point.position / (point.error * point.error);
    xx += weighted * point.position;
    xy += weighted * (point.angle + turns);
    error = std::min(error, point.error / std::abs(point.position));
  }
  if (xx == 0) return slope;
  const bool turns_are_certain =
      slope.error == kInfinity || slope.error * std::abs(first.position) < 2;
  return {xy / xx, turns_are_certain ? error : slope.error};
}

// Extrapolates the next frequency from the last two.
double NextFrequency(const Estimate& last, const Estimate& before_last) {
  const auto is_known = [](const Estimate& term) {
    return std::abs(term.value) > 10 * term.error;
  };
  if (!is_known(last)) return 0;
  if (!is_known(before_last)) return last.value;
  return last.value * std::clamp(last.value / before_last.value, 1.0, 1000.0);
}

}  // namespace

std::vector<Estimate> FitFrequencies(const WaveModel& model,
                                     const Sample& sample,
                                     const RowPositions& placement,
                                     bool anchored) {
  const PairReader reader(model);
  const Point fastest = model.Fastest();
  const bool wraps = !model.linear;
  std::vector<Estimate> frequencies(model.pairs(), {0, kInfinity});
  for (int axis = 0; axis < model.axes; ++axis) {
    std::vector<std::pair<double, const Row*>> rows;
    for (int i = 0; i < sample.size(); ++i) {
      const Point position = placement.at(sample.numbers[i]);
      if (std::isnan(position[0])) continue;
      rows.emplace_back(position[axis] + model.offsets[axis], &sample.rows[i]);
    }
    std::stable_sort(
        rows.begin(), rows.end(),
        [](const auto& a, const auto& b) { return a.first < b.first; });

    Estimate last = {0, kInfinity};
    Estimate before_last = last;
    std::vector<AngleAt> points;
    for (const int pair : SlowestFirst(model)) {
      if (model.AxisOf(pair) != axis) continue;
      const double noise =
          wraps ? kFloat32Noise * std::sqrt(std::abs(model.frequencies[pair]) *
                                            fastest[axis])
                : 0;
      points.clear();
      for (const auto& [position, row] : rows) {
        const Estimate angle = reader.Angle(*row, pair);
        if (angle.error == kInfinity) continue;
        points.push_back(
            {position, angle.value, angle.error + noise * std::abs(position)});
      }
      if (points.empty()) continue;
      Estimate slope =
          FitSlope(points, NextFrequency(last, before_last), wraps);
      if (anchored) slope = AnchorSlope(points, slope, wraps);
      before_last = last;
      last = frequencies[pair] = slope;
    }
  }
  return frequencies;
}

}  // namespace posenc::diagnose
