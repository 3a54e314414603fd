#include "core/inspect/diagnose/common/rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace posenc::diagnose {

bool Row::IsFlat() const {
  double low = -kInfinity;
  double high = kInfinity;
  for (int c = 0; c < width() && low <= high; ++c) {
    if (!std::isfinite(values[c])) return false;
    low = std::max(low, values[c] - slack[c]);
    high = std::min(high, values[c] + slack[c]);
  }
  return width() > 1 && low <= high;
}

RowPositions RowPositions::Moved(std::function<Point(Point)> move) const {
  return {count, axes, [at = at, move = std::move(move)](int64_t row) {
            const Point position = at(row);
            return std::isnan(position[0]) ? position : move(position);
          }};
}

bool Agree(const Row& seen, const Row& expected, double noise) {
  for (int c = 0; c < seen.width(); ++c) {
    const double error = std::abs(seen.values[c] - expected.values[c]);
    if (!(error <= seen.slack[c] + expected.slack[c] + noise) ||
        std::isinf(seen.values[c])) {
      return false;
    }
  }
  return true;
}

Sample Sample::Spread(const Rows& rows, std::vector<int64_t> wanted) {
  // Wide rows carry more information, so fewer are needed.
  const int64_t dense = std::clamp(32768 / std::max(rows.width, 1), 4, 32);
  for (int64_t row = 0; row < rows.count; row += 1 + row / dense * dense / 4) {
    wanted.push_back(row);
  }
  for (int64_t i = 1; i <= dense; ++i) {
    // Two neighbours, since some faults show only between them.
    const int64_t row = (rows.count - 1) * i / dense;
    if (row > 0) wanted.insert(wanted.end(), {row - 1, row});
  }
  return Of(rows, std::move(wanted));
}

Sample Sample::Of(const Rows& rows, std::vector<int64_t> numbers) {
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  Sample sample = {.numbers = std::move(numbers)};
  for (const int64_t number : sample.numbers) {
    Row& row = sample.rows.emplace_back();
    rows.Read(number, row);
    for (int c = 0; c < rows.width; ++c) {
      if (!std::isfinite(row.values[c])) row.Ignore(c);
    }
  }
  return sample;
}

Sample Sample::Where(const std::function<bool(int index)>& keep) const {
  Sample kept;
  for (int i = 0; i < size(); ++i) {
    if (!keep(i)) continue;
    kept.numbers.push_back(numbers[i]);
    kept.rows.push_back(rows[i]);
  }
  return kept;
}

Sample Sample::Head(int count) const {
  return Where([count](int index) { return index < count; });
}

bool Sample::Fits(Predictor predictor) const {
  Row expected;
  const auto fits = [&](int i) {
    expected.Resize(rows[i].width());
    const double noise = predictor(numbers[i], rows[i], expected);
    return Agree(rows[i], expected, noise);
  };
  // Most wrong guesses are furthest off in the last row.
  if (size() > 0 && !fits(size() - 1)) return false;
  for (int i = 0; i < size() - 1; ++i) {
    if (!fits(i)) return false;
  }
  return true;
}

std::vector<bool> Sample::AgreeingChannels(const Predictor& predictor) const {
  Row expected = rows[0];
  std::vector<bool> agree(expected.width(), true);
  for (int i = 0; i < size(); ++i) {
    const Row& seen = rows[i];
    const double noise = predictor(numbers[i], seen, expected);
    for (int c = 0; c < seen.width(); ++c) {
      if (std::abs(seen.values[c] - expected.values[c]) >
          seen.slack[c] + expected.slack[c] + noise) {
        agree[c] = false;
      }
    }
  }
  return agree;
}

RowPositions Consecutive(int64_t count) {
  return {count, 1,
          [](int64_t row) { return Point{static_cast<double>(row)}; }};
}

double TypicalSize(const Sample& sample) {
  double squares = 0;
  for (const Row& row : sample.rows) {
    for (const double value : row.values) {
      squares += value * value / row.width();
    }
  }
  return std::sqrt(squares / sample.size());
}

}  // namespace posenc::diagnose
