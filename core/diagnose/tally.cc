#include "core/diagnose/tally.h"

#include <algorithm>
#include <cmath>

namespace posenc::diagnose {

void Damage::Add(int64_t row, int channel, double seen_value,
                 double expected_value) {
  if (values++ == 0) {
    first_row = row;
    first_channel = channel;
    seen = seen_value;
    expected = expected_value;
  }
  rows += row != last_row;
  last_row = row;
  max_error = std::max(max_error, std::abs(seen_value - expected_value));
}

Tally::Tally(const Rows& rows, double tolerance)
    : tolerance_(tolerance), wrong_channels_(rows.width) {}

void Tally::Add(int64_t number, const Row& seen, const Row& expected,
                double noise) {
  // Nearly every row is sound, and takes only this loop.
  double max_error = 0;
  double max_excess = 0;
  double sum = 0;
  for (int c = 0; c < seen.width(); ++c) {
    const double error = std::abs(seen.values[c] - expected.values[c]);
    const double slack = seen.slack[c] + expected.slack[c];
    max_error = std::max(max_error, slack < kInfinity ? error : 0);
    max_excess = std::max(max_excess, error - slack);
    sum += error;
  }
  if (std::isfinite(sum) && max_excess <= std::min(noise, tolerance_)) {
    max_error_ = std::max(max_error_, max_error);
    max_noise_ = std::max(max_noise_, max_excess);
    return;
  }
  Classify(number, seen, expected, noise);
  if (finite_.last_row == number && finite_.rows > next_example_) {
    examples_.push_back(number);
    next_example_ = finite_.rows < 16 ? finite_.rows : finite_.rows * 3 / 2;
  }
}

void Tally::Classify(int64_t number, const Row& seen, const Row& expected,
                     double noise) {
  Damage& kind = seen.IsFlat() ? flat_ : wrong_;
  // Local copies stay in registers, which halves the time of a faulty table.
  Damage of_kind = kind;
  Damage finite = finite_;
  double max_error = max_error_;
  for (int c = 0; c < seen.width(); ++c) {
    const double value = seen.values[c];
    const double wanted = expected.values[c];
    if (!std::isfinite(value)) {
      non_finite_.Add(number, c, value, wanted);
      continue;
    }
    const double error = std::abs(value - wanted);
    const double slack = seen.slack[c] + expected.slack[c];
    if (slack == kInfinity) continue;
    if (error < kInfinity) max_error = std::max(max_error, error);
    if (error - slack <= noise) {
      max_noise_ = std::max(max_noise_, error - slack);
      if (error - slack > tolerance_) drift_.Add(number, c, value, wanted);
      continue;
    }
    of_kind.Add(number, c, value, wanted);
    finite.Add(number, c, value, wanted);
    if (&kind == &wrong_) wrong_channels_[c] = 1;
  }
  kind = of_kind;
  finite_ = finite;
  max_error_ = max_error;
}

int Tally::WrongChannels() const {
  return std::count(wrong_channels_.begin(), wrong_channels_.end(), 1);
}

}  // namespace posenc::diagnose
