#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_EXPLAINER_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_EXPLAINER_H_

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/explain/wave_search.h"

namespace posenc::diagnose {

// Searches for a fit, and makes a finding of each change in it.
Explainer ExplainByWaves(WaveProblem question);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_WAVE_EXPLAINER_H_
