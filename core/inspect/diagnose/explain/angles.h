// A sine and its cosine give an angle, up to whole turns. From those angles
// follow the frequencies if the positions are known, and the positions if the
// frequencies are.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_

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
  // The values of a linear model are held to a line instead.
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

// Each pair's frequency, from how its angle grows over the sample. `anchored`
// also takes the angle to be 0 where position + offset is. Of the model's own
// frequencies, only the order and the noise that they imply are used.
std::vector<Estimate> FitFrequencies(const WaveModel& model,
                                     const Sample& sample,
                                     const RowPositions& placement,
                                     bool anchored);

// Finds the position at which a model gives a row.
class PositionDecoder {
 public:
  explicit PositionDecoder(const WaveModel& model);

  // The coordinate on `axis`. Where the row repeats, it is the integer nearest
  // to `guess`, or else any number. Nothing if the pairs disagree.
  std::optional<Estimate> Decode(const Row& row, int axis, double guess) const;

  // Every coordinate. One that cannot be decoded stays as it is in `guess`.
  Point Locate(const Row& row, Point guess) const;

 private:
  struct Reading {
    double frequency;
    Estimate angle;
  };

  std::optional<Estimate> Refine(const std::vector<Reading>& readings,
                                 double start) const;

  WaveModel model_;
  PairReader reader_;
  std::vector<int> slowest_first_;
  Point fastest_;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ANGLES_H_
