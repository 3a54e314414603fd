// Finds the simplest set of changes to a formula that makes it reproduce a
// sample. Each change has a cost, and the cheapest fit wins.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/explain/variants.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

struct WaveProblem {
  Formula formula;
  RowPositions coordinates;
  std::vector<PositionMistake> position_mistakes;
  RowSource use = RowSource::kTable;
};

// One choice for each thing that may differ. Values that are off their pair's
// circle are left out of the fit, and are reported as corrupt.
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

  // With all of that applied, and the amplitude, rounding and precision.
  WaveModel model;
  RowPositions placement;

  double cost = 0;  // About 1 for each change.
};

// `allow_low_precision` allows the explanation of last resort: that the angles
// were computed in some 16-bit arithmetic.
std::optional<WaveFit> SearchWaves(const WaveProblem& question,
                                   const Sample& sample,
                                   bool allow_low_precision);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_SEARCH_H_
