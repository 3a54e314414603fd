#include "core/inspect/diagnose/compare/error_stats.h"

#include <algorithm>
#include <cmath>

namespace posenc::diagnose {

ErrorStats::ErrorStats(const Rows& rows, double tolerance)
    : map_(rows.Map()),
      tolerance_(tolerance),
      wrong_channels_(rows.width),
      non_finite_rows_(rows),
      flat_rows_(rows),
      wrong_rows_(rows),
      finite_rows_(rows) {}

void ErrorStats::Add(int64_t number, const Row& seen, const Row& expected,
                     double noise) {
  // Nearly every row is right, and takes only this loop.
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

void ErrorStats::Classify(int64_t number, const Row& seen, const Row& expected,
                          double noise) {
  BadValues bad;  // Of this row.
  BadValues drift;
  double max_noise = 0;
  const bool flat = seen.IsFlat();
  for (int c = 0; c < seen.width(); ++c) {
    const double value = seen.values[c];
    const double wanted = expected.values[c];
    const double error = std::abs(value - wanted);
    const double excess = error - (seen.slack[c] + expected.slack[c]);
    if (!std::isfinite(value)) {
      non_finite_.Add(number, c, value, wanted);
    } else if (excess > noise) {
      bad.Add(number, c, value, wanted);
      wrong_channels_[c] |= !flat;
    } else if (excess > -kInfinity) {
      max_error_ = std::max(max_error_, error);
      max_noise = std::max(max_noise, excess);
      if (excess > tolerance_) drift.Add(number, c, value, wanted);
    }
  }
  // In a row that is wrong, small errors are chance and not noise.
  if (!bad) {
    drift_.Append(drift);
    max_noise_ = std::max(max_noise_, max_noise);
  }
  if (non_finite_.last_row == number) non_finite_rows_.Add(number);
  if (bad) {
    (flat ? flat_rows_ : wrong_rows_).Add(number);
    finite_rows_.Add(number);
  }
  (flat ? flat_ : wrong_).Append(bad);
  finite_.Append(bad);
  if (bad.max_error < kInfinity) {
    max_error_ = std::max(max_error_, bad.max_error);
  }
}

void ErrorStats::Finish() {
  non_finite_.where = non_finite_rows_.InWords();
  flat_.where = flat_rows_.InWords();
  wrong_.where = wrong_rows_.InWords();
  finite_.where = finite_rows_.InWords();
  for (BadValues* bad : {&non_finite_, &flat_, &wrong_, &finite_, &drift_}) {
    bad->place = map_.Locate(bad->first_row, bad->first_channel);
  }
}

std::vector<int> ErrorStats::WrongChannels() const {
  std::vector<int> channels;
  for (int c = 0; c < std::ssize(wrong_channels_); ++c) {
    if (wrong_channels_[c] != 0) channels.push_back(c);
  }
  return channels;
}

}  // namespace posenc::diagnose
