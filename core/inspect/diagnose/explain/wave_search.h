// Finds the fewest and plainest changes to a formula that make it give a
// sample.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/explain/variants.h"
#include "core/inspect/diagnose/report/finding.h"

namespace posenc::diagnose {

struct WaveProblem {
  Formula formula;
  RowPositions coordinates;
  std::vector<PositionMistake> position_mistakes;
  RowSource use = RowSource::kTable;
};

// One choice for each thing that may differ. Values that are off their pair's
// circle are left out of the fit, to be reported as bad.
struct WaveFit {
  // Gives the rows that were fitted, and all the others that follow the rule.
  Predictor MakePredictor() const;

  // The spec of the variant, with the fitted frequencies and amplitude, and the
  // shift too if its family has an offset. Nothing if there is none.
  std::optional<v1::EncodingSpec> ToSpec() const;

  Variant variant;
  FrequencyCandidate candidate;
  std::optional<Finding> position_mistake;
  Point shift = {};          // Added to every position.
  bool decoded_ids = false;  // Each row is at whatever position gives it.

  // With all of that applied, and the amplitude, rounding and low_precision.
  WaveModel model;
  RowPositions placement;

  double cost = 0;  // About 1 for each change.
};

// `allow_low_precision` allows the last resort, that 16-bit arithmetic of some
// kind did it.
std::optional<WaveFit> SearchWaves(const WaveProblem& question,
                                   const Sample& sample,
                                   bool allow_low_precision);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_
