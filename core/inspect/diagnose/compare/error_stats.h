#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_

#include <cstdint>
#include <vector>

#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// The values that are off in one way.
struct BadValues {
  explicit operator bool() const { return values > 0; }

  void Add(int64_t row, int channel, double seen_value, double expected_value);

  // Adds the bad of later rows.
  void Append(const BadValues& later);

  int64_t values = 0;
  int64_t rows = 0;
  int64_t last_row = -1;
  double max_error = 0;

  // The first of them.
  int64_t first_row = 0;
  int first_channel = 0;
  double seen = 0;
  double expected = 0;
};

// How a table differs from a prediction, gathered a row at a time.
class ErrorStats {
 public:
  // Float32 noise up to `tolerance` is no bad.
  ErrorStats(const Rows& rows, double tolerance);

  void Add(int64_t number, const Row& seen, const Row& expected, double noise);

  // Values that no rounding or noise accounts for, by kind, and all together.
  const BadValues& non_finite() const { return non_finite_; }
  const BadValues& flat() const { return flat_; }  // In rows of a single value.
  const BadValues& wrong() const { return wrong_; }
  const BadValues& finite() const { return finite_; }  // Flat or wrong.

  // Values whose noise is past the tolerance.
  const BadValues& drift() const { return drift_; }

  // The largest finite error, and the most noise that rounding left uncovered.
  double max_error() const { return max_error_; }
  double max_noise() const { return max_noise_; }

  // The first rows with finite bad, and a few of the later ones.
  const std::vector<int64_t>& examples() const { return examples_; }

  // How many channels have a wrong value.
  int WrongChannels() const;

 private:
  void Classify(int64_t number, const Row& seen, const Row& expected,
                double noise);

  double tolerance_;
  BadValues non_finite_;
  BadValues flat_;
  BadValues wrong_;
  BadValues finite_;
  BadValues drift_;
  double max_error_ = 0;
  double max_noise_ = 0;
  std::vector<int64_t> examples_;
  int64_t next_example_ = 0;  // As a count of damaged rows.
  std::vector<int> wrong_channels_;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_
