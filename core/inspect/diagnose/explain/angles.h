// Reads the angle of each pair from its sine and cosine. That gives the angle
// only up to a whole number of turns.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_

#include <numbers>
#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// Reads the pairs of rows that are laid out as a model says.
class PairReader {
 public:
  explicit PairReader(const WaveModel& model);

  // Whether any pair has both a sine and a cosine, or the model is linear.
  bool has_angles() const { return has_angles_; }

  // The typical distance of a pair from the origin.
  Estimate Radius(const Sample& sample) const;

  // Ignores each pair that is not on the circle of the model's amplitude, and
  // returns which share of them that was. Flat rows go too, and do not count.
  // The values of a linear model must lie on a line instead.
  double IgnoreOffCircle(Sample& sample) const;

  // In radians. Its error is infinite if the pair is ignored or off the circle.
  Estimate Angle(const Row& row, int pair) const;

 private:
  struct Place {
    int sine = -1;
    int cosine = -1;
  };

  // The pair's distance from the origin, or nothing if it is not all there.
  std::optional<Estimate> Length(const Row& row, int pair) const;
  bool IsOnCircle(const Estimate& length) const;

  std::vector<Channel> channels_;
  std::vector<Place> places_;
  double amplitude_;
  bool linear_;
  bool has_angles_ = false;
};

inline constexpr double kTurn = 2 * std::numbers::pi;

// `angle`, plus the whole turns that bring it nearest to `predicted`.
double Unwrap(double angle, double predicted);

// The pairs in the order of their frequencies.
std::vector<int> SlowestFirst(const WaveModel& model);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_
