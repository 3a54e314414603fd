#include "core/inspect/diagnose/explain/angles.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace posenc::diagnose {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// An angle that is less certain than this would mislead the counting of turns.
constexpr double kUselessError = 1;

// `angle`, plus the whole turns that bring it nearest to `predicted`.
double Unwrap(double angle, double predicted) {
  return angle + kTurn * std::nearbyint((predicted - angle) / kTurn);
}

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

// The next rung of a ladder whose last two are known.
double NextFrequency(const Estimate& last, const Estimate& before_last) {
  const auto is_known = [](const Estimate& rung) {
    return std::abs(rung.value) > 10 * rung.error;
  };
  if (!is_known(last)) return 0;
  if (!is_known(before_last)) return last.value;
  return last.value * std::clamp(last.value / before_last.value, 1.0, 1000.0);
}

// 0 if there are none.
double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Whatever their slopes and positions, biases are a number for each row times a
// number for each channel. Ignores those that are not, and returns their share.
double IgnoreOffLines(Sample& sample) {
  const int width = sample.rows[0].width();
  if (width < 3 || sample.size() < 3) return 0;  // Nothing could be outvoted.
  std::vector<std::vector<double>> ratios(width);
  for (const Row& row : sample.rows) {
    const double typical = Median(row.values);
    for (int c = 0; c < width && typical != 0; ++c) {
      if (row.slack[c] < kInfinity) {
        ratios[c].push_back(row.values[c] / typical);
      }
    }
  }
  std::vector<double> slopes(width);
  std::transform(ratios.begin(), ratios.end(), slopes.begin(), Median);
  int64_t off = 0;
  for (Row& row : sample.rows) {
    std::vector<double> positions;
    for (int c = 0; c < width; ++c) {
      if (slopes[c] != 0 && row.slack[c] < kInfinity) {
        positions.push_back(row.values[c] / slopes[c]);
      }
    }
    const double position = Median(std::move(positions));
    for (int c = 0; c < width; ++c) {
      // Wide enough for several roundings to bfloat16.
      const double line = position * slopes[c];
      if (std::abs(row.values[c] - line) <=
          4 * row.slack[c] + 0.03 * std::abs(line)) {
        continue;
      }
      row.Ignore(c);
      ++off;
    }
  }
  return static_cast<double>(off) / width / sample.size();
}

std::vector<int> SlowestFirst(const WaveModel& model) {
  std::vector<int> order(model.pairs());
  std::iota(order.rbegin(), order.rend(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    return std::abs(model.frequencies[a]) < std::abs(model.frequencies[b]);
  });
  return order;
}

}  // namespace

PairReader::PairReader(const WaveModel& model)
    : channels_(model.channels),
      places_(model.pairs()),
      amplitude_(model.amplitude),
      linear_(model.linear) {
  for (int c = channels_.size() - 1; c >= 0; --c) {
    if (channels_[c].pair < 0) continue;
    Place& place = places_[channels_[c].pair];
    (channels_[c].cosine ? place.cosine : place.sine) = c;
    has_angles_ |= linear_ || (place.cosine >= 0 && place.sine >= 0);
  }
}

std::optional<Estimate> PairReader::Length(const Row& row, int pair) const {
  const auto [sine, cosine] = places_[pair];
  if (sine < 0 || cosine < 0) return std::nullopt;
  const double slack = row.slack[sine] + row.slack[cosine];
  if (slack == kInfinity) return std::nullopt;
  return Estimate{std::sqrt(row.values[sine] * row.values[sine] +
                            row.values[cosine] * row.values[cosine]),
                  slack};
}

bool PairReader::IsOnCircle(const Estimate& length) const {
  const double radius = std::abs(amplitude_);
  return std::abs(length.value - radius) <=
         length.error + 2 * kFloat32Noise * radius;
}

Estimate PairReader::Radius(const Sample& sample) const {
  std::vector<Estimate> lengths;
  for (const Row& row : sample.rows) {
    if (row.IsFlat()) continue;
    for (size_t pair = 0; pair < places_.size(); ++pair) {
      if (const auto length = Length(row, pair)) lengths.push_back(*length);
    }
  }
  if (lengths.empty()) return {0, kInfinity};
  const auto middle = lengths.begin() + lengths.size() / 2;
  std::nth_element(
      lengths.begin(), middle, lengths.end(),
      [](const Estimate& a, const Estimate& b) { return a.value < b.value; });
  // The median is as coarse as the dtype; the mean of those near it is finer.
  const double error = middle->error + kFloat32Noise * middle->value;
  double sum = 0;
  int count = 0;
  for (const Estimate& length : lengths) {
    if (std::abs(length.value - middle->value) > length.error + error) continue;
    sum += length.value;
    ++count;
  }
  return {sum / count, error};
}

double PairReader::IgnoreOffCircle(Sample& sample) const {
  if (linear_) return IgnoreOffLines(sample);
  int64_t pairs = 0;
  int64_t off = 0;
  std::vector<char> is_off(places_.size());
  for (Row& row : sample.rows) {
    const bool flat = row.IsFlat();
    int row_pairs = 0;
    int row_off = 0;
    for (size_t pair = 0; pair < places_.size(); ++pair) {
      const std::optional<Estimate> length = Length(row, pair);
      is_off[pair] = length && !IsOnCircle(*length);
      row_pairs += length.has_value();
      row_off += is_off[pair];
    }
    const bool whole_row = flat && row_off > 0;
    for (int c = 0; c < row.width(); ++c) {
      const int pair = channels_[c].pair;
      if (whole_row || (pair >= 0 && is_off[pair])) row.Ignore(c);
    }
    if (whole_row) continue;
    pairs += row_pairs;
    off += row_off;
  }
  if (pairs == 0) return has_angles_ ? 1 : 0;
  return static_cast<double>(off) / pairs;
}

Estimate PairReader::Angle(const Row& row, int pair) const {
  const auto [sine, cosine] = places_[pair];
  if (linear_) {
    const double value = row.values[sine];
    if (!std::isfinite(value)) return {0, kInfinity};
    return {value,
            row.slack[sine] + 8 * kFloat32Noise * std::abs(value) + 1e-30};
  }
  const std::optional<Estimate> length = Length(row, pair);
  if (!length || !IsOnCircle(*length)) return {0, kInfinity};
  const double y = row.values[sine] / amplitude_;
  const double x = row.values[cosine] / amplitude_;
  const double error =
      (std::abs(x) * row.slack[sine] + std::abs(y) * row.slack[cosine]) /
          std::abs(amplitude_) +
      kFloat32Noise;
  if (!(error < kUselessError)) return {0, kInfinity};
  return {std::atan2(y, x), error};
}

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
  // A rung every so often is enough, and far cheaper than all of them.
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
  const int rungs = readings.size();
  const int turns =
      model_.linear || rungs < 3
          ? 0
          : std::min<double>(rungs < 6 ? 4 : kMostTurns, kFurthest / period);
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
