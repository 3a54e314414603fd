#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_

#include <cstdint>
#include <vector>

#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/report/patterns.h"

namespace posenc::diagnose {

// How a table differs from a prediction, gathered a row at a time.
class ErrorStats {
 public:
  // Float32 noise up to `tolerance` is not an error.
  ErrorStats(const Rows& rows, double tolerance);

  void Add(int64_t number, const Row& seen, const Row& expected, double noise);

  // Call this after the last row. It says where each kind of bad value lies.
  void Finish();

  // Values that no rounding or noise accounts for, by kind, and all together.
  const BadValues& non_finite() const { return non_finite_; }
  const BadValues& flat() const { return flat_; }  // In rows of a single value.
  const BadValues& wrong() const { return wrong_; }
  const BadValues& finite() const { return finite_; }  // Flat or wrong.

  // Values whose noise is past the tolerance.
  const BadValues& drift() const { return drift_; }

  // The largest finite error, and the largest float32 noise beyond the slack.
  double max_error() const { return max_error_; }
  double max_noise() const { return max_noise_; }

  // The first rows with finite wrong values, and a few of the later ones.
  const std::vector<int64_t>& examples() const { return examples_; }

  // The rows and the channels that have a wrong value.
  const RowSet& wrong_rows() const { return wrong_rows_; }
  std::vector<int> WrongChannels() const;

 private:
  void Classify(int64_t number, const Row& seen, const Row& expected,
                double noise);

  TensorMap map_;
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
  RowSet non_finite_rows_;
  RowSet flat_rows_;
  RowSet wrong_rows_;
  RowSet finite_rows_;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_ERROR_STATS_H_
