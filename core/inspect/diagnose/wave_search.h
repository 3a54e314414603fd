// Finds the fewest and plainest changes to a formula that make it give a
// sample.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_WAVE_SEARCH_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_WAVE_SEARCH_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/spectra.h"
#include "core/inspect/diagnose/variants.h"

namespace posenc::diagnose {

struct WaveQuestion {
  Formula formula;
  Placement coordinates;
  std::vector<Misplacement> misplacements;
  Use use = Use::kTable;
};

// One choice for each thing that may differ. Values that are off their pair's
// circle are left out of the fit, to be reported as damage.
struct WaveFit {
  // Gives the rows that were fitted, and all the others that follow the rule.
  Predictor MakePredictor() const;

  // The spec of the variant, with the fitted frequencies and amplitude, and the
  // shift too if its family has an offset. Nothing if there is none.
  std::optional<v1::EncodingSpec> ToSpec() const;

  Variant variant;
  Spectrum spectrum;
  std::optional<Finding> misplacement;
  Point shift = {};      // Added to every position.
  bool own_ids = false;  // Each row is at whatever position gives it.

  // With all of that applied, and the amplitude, rounding and blur.
  WaveModel model;
  Placement placement;

  double cost = 0;  // About 1 for each change.
};

// `may_blur` allows the last resort, that 16-bit arithmetic of some kind did
// it.
std::optional<WaveFit> SearchWaves(const WaveQuestion& question,
                                   const Sample& sample, bool may_blur);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_WAVE_SEARCH_H_
