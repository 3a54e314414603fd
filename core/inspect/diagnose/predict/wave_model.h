// A formula in plain doubles, with a field for everything that can go wrong. It
// is cheap to change and to evaluate, which a search needs; a verdict of "ok"
// uses the exact encoding instead.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_WAVE_MODEL_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_WAVE_MODEL_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// What one channel of a row holds.
struct Channel {
  bool operator==(const Channel&) const = default;

  int pair = -1;  // Negative for a channel that is always zero.
  bool cosine = false;
};

// The formats that the steps of angle = position x frequency went through.
struct Rounding {
  bool operator==(const Rounding&) const = default;

  Format positions = Format::kFloat64;
  Format frequencies = Format::kFloat64;
  Format angles = Format::kFloat64;
};

// Pair i has the angle (position[axis] + offsets[axis]) x frequencies[i].
struct WaveModel {
  int pairs() const { return frequencies.size(); }
  int AxisOf(int pair) const { return pair_axes.empty() ? 0 : pair_axes[pair]; }

  // The magnitude of the fastest frequency on each axis.
  Point Fastest() const;

  double LargestAngle(const Point& position) const;

  std::vector<Channel> channels;
  std::vector<double> frequencies;
  int axes = 1;
  std::vector<int> pair_axes;  // Empty if there is one axis.
  Point offsets = {};
  double amplitude = 1;
  Rounding rounding;

  // The row is zero where position + offset is this.
  std::optional<double> padding;

  // A channel holds the angle itself and not its sine: ALiBi, whose slopes are
  // the frequencies.
  bool linear = false;

  // If set, any error that arithmetic in this format could cause is allowed.
  std::optional<Format> low_precision;
};

// Evaluates a model. A step to the next integer position costs one complex
// product for each pair.
class WaveEvaluator {
 public:
  explicit WaveEvaluator(WaveModel model);

  // Returns the row's float32 noise, as a Predictor does.
  double Evaluate(const Point& position, Row& row);

  // Sets just the slack, and returns the noise.
  double Allow(const Point& position, Row& row) const;

 private:
  struct Pair {
    double angle = kInfinity;
    double cosine = 0;
    double sine = 0;
    double step_cosine = kInfinity;  // Until it is needed.
    double step_sine = 0;
    double uncertainty = 0;  // In radians.
  };

  void UpdatePair(int index, double position, bool by_one_step);

  WaveModel model_;
  Point fastest_;
  std::vector<Pair> pairs_;
  Point last_position_;
  int rows_made_ = 0;
};

Predictor PredictWaves(WaveModel model, RowPositions placement);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_WAVE_MODEL_H_
