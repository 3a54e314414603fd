#ifndef POSENC_CORE_INSPECT_DIAGNOSE_WAVE_EXPLAINER_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_WAVE_EXPLAINER_H_

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/wave_search.h"

namespace posenc::diagnose {

// Searches for a fit, and makes a finding of each change in it.
Explainer ExplainByWaves(WaveQuestion question);

// The rows are `factor` times what they should be, which is `amplitude`.
Finding AmplitudeFinding(double factor, double amplitude, Use use);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_WAVE_EXPLAINER_H_
