#include "core/inspect/diagnose/explain/angles.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/inspect/diagnose/common/precision.h"

namespace posenc::diagnose {
namespace {

// An angle that is less certain than this would mislead the counting of turns.
constexpr double kUselessError = 1;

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
  if (width < 3 || sample.size() < 3) return 0;  // Too few for a median.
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

double Unwrap(double angle, double predicted) {
  return angle + kTurn * std::nearbyint((predicted - angle) / kTurn);
}

std::vector<int> SlowestFirst(const WaveModel& model) {
  std::vector<int> order(model.pairs());
  std::iota(order.rbegin(), order.rend(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    return std::abs(model.frequencies[a]) < std::abs(model.frequencies[b]);
  });
  return order;
}

}  // namespace posenc::diagnose
