// Estimates the positions of rows whose frequencies are known.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_POSITION_DECODER_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_POSITION_DECODER_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/explain/angles.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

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

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_POSITION_DECODER_H_
